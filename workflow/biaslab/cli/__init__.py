"""The `biaslab` command."""
