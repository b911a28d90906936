"""Probabilities at the true class rate, and decisions at a chosen operating point, for any model.

A scorer gives *opinions* on each row: a few numbers for each class, on about the scale of log odds.
`probabilities.py` weighs them into a probability, and `decisions.py` chooses a class from that.
`base.py` joins these steps into a learner.
"""
