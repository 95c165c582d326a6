"""Real data sets as runs that all studies share."""
