"""Learners that level two classes with made-up rows of the smaller."""
