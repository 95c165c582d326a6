"""Audit a classifier on your own rows: what it leans on, who it fails, and a better model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
