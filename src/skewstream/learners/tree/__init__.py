"""The Hoeffding tree, stored as a forest of any size so that ensembles share its kernels."""
