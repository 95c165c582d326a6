"""Methods that raise the worst group."""
