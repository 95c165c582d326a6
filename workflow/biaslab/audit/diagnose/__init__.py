"""What a model leans on, and whom it fails."""
