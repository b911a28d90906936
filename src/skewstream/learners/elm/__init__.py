"""Extreme learning machines: a random hidden layer, and outputs fitted by least squares."""
