"""The train stage. It reads held-out inputs, and never the test labels."""
