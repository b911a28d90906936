"""Ensembles that learn from one chunk of rows at a time."""
