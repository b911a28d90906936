"""`skewstream serve`: a live model behind HTTP. It needs the extra `serve`."""
