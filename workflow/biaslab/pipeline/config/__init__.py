"""Read and validate the config."""
