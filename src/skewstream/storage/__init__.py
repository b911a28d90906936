"""Model files: the archive, the migrations of older formats, and what a model puts into it."""
