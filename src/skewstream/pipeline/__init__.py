"""What happens to encoded rows, the same in a backtest and in live use.

A schedule, or a live model's ledger, turns rows and labels into `Events`. The `Pipeline` takes
those through its stages and its learners, and keeps the rows that wait for their labels.
"""
