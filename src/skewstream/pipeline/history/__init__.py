"""The history stage, which gives each row features from the past of its customer or terminal."""
