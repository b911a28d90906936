"""Replayable sources of encoded rows: files, frames and generated scenarios."""
