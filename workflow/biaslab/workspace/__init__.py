"""A results folder as a whole: a run's start and end, and its upkeep. Internal."""
