"""Putting late labels back in the order in which their rows arrived.

Labels come nightly, class by class, or only for some rows, and a model that took them as they came
would chase those habits. So each label waits until those of all earlier rows have come, or are
overdue. Only learners that keep opinions get their labels this way.
"""
