"""Classifiers that learn row by row; a family of them is a folder."""
