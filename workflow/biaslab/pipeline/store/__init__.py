"""Finished runs on disk, and the copies that are made of them."""
