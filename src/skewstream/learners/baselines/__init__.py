"""What a learner must beat to be worth its while."""
