"""Matrix sensing in several environments."""
