"""`boosted`: gradient-boosted trees that are renewed one at a time, on a memory of recent rows."""
