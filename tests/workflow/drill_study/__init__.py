"""A study of quick jobs that can be made to wait, fail or eat memory. See drills.py."""
