"""Data that biaslab draws, or makes from the digits that it ships with."""
