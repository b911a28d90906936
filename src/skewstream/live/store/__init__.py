"""The state file: a snapshot, and after it a journal of all that has happened since."""
