"""Measurements of a trained model. They take numpy arrays, tensors or pandas columns."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
