"""Methods that learn more features than ERM does."""
