"""True probabilities and a chosen operating point, for any model."""
