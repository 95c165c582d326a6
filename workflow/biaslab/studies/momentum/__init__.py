"""Momentum changes the limit of diagonal linear networks (Lyu et al., 2025)."""
