"""Pretrained models and their features, as runs that all studies share."""
