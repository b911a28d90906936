"""Learners that balance two classes with synthetic rows of the smaller."""
