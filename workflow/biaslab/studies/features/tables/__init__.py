"""The tables. Each names its rule, and ends in the levels that its scores are read against."""
