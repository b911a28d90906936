"""A model in service: it answers now, learns when labels come, and survives restarts."""
