"""The backtest: it feeds models a stream on a schedule, and measures what they predicted."""
