"""`Learner`, the base class that builds every public method of a model on one primitive."""
