"""Forests whose trees watch their own errors, and are replaced when those rise."""
