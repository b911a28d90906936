"""Many streams, models and seeds: run once, stored cell by cell, and compared."""
