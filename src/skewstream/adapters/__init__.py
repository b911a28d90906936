"""Other people's classifiers as learners: scikit-learn's, River's, and a user's own."""
