"""Two-layer networks under label noise and SAM."""
