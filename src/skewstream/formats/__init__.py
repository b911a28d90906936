"""Files, folders, pipes and frames as tables of raw cells. `encoding` gives them meaning."""
