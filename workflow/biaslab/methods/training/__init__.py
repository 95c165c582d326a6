"""The one training loop for classifiers, and what it takes and gives."""
