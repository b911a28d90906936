"""One loop that feeds models a stream on a schedule, and measures what they predicted."""
