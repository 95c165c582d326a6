"""Runs, their keys, and the jobs that they are grouped into."""
