"""Fit the candidate models, and choose among them without the test rows."""
