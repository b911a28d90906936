"""From a table of raw cells to a stream: types, labels, and which columns are features."""
