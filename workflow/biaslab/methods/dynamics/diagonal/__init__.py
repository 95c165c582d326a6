"""Diagonal linear networks, with and without momentum."""
