"""Which rows a live model knows by their ids: those that wait, and those that have labels."""
