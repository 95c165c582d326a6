"""From a user's file to stored rows and splits."""
