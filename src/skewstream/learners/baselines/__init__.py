"""The baselines that a learner must beat to be of any use."""
