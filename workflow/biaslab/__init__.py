"""Which solution does training pick when many fit, and how do you make it pick a better one?"""

__all__ = ["audit", "data", "extend", "methods", "metrics", "models", "theory"]
