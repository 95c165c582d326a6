"""Label noise and 1-SAM collapse the features to rank one (Gatmiry et al., 2024)."""
