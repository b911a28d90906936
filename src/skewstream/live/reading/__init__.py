"""From tables and dicts to the encoded rows that a live model takes."""
