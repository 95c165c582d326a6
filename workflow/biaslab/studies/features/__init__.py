"""What pre-training learns, and what OOD objectives and group methods make of it."""
