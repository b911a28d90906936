"""Bagging and boosting of trees whose errors are watched, so that the worst can be replaced."""
