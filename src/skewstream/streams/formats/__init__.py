"""File formats as tables of raw cells, read in parts that bound memory."""
