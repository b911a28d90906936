"""How a live model is doing: by its labels, and by its rows and answers alone."""
