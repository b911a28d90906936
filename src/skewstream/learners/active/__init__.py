"""Learners that use only the labels that they would have asked for."""
