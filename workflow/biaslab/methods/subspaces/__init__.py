"""Ways to find the input directions that a model uses."""
