"""Streams whose minority has controlled difficulty factors (Brzezinski et al. 2021)."""
