"""Building blocks that learners and drift detectors share."""
