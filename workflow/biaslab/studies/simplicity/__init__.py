"""One-hidden-layer networks depend on a few input directions (Morwani et al., 2023)."""
