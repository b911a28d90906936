"""Classification of imbalanced, drifting data streams."""
