"""Descents and flows on the float64 problems of the three studies of dynamics."""
