"""`Learner`, the base class that builds every public method of a model on one primitive.

`encoded.py` has that primitive and all that works on encoded rows. `scikit_learn_methods.py` and
`river_methods.py` add the methods that take raw rows, and `learner.py` joins the two.
"""
