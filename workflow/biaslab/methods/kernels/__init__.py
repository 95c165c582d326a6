"""What the numba kernels are written with."""
