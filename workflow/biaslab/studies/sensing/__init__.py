"""One environment per batch removes the spurious signal (Xu, Gu and Fang, 2024)."""
