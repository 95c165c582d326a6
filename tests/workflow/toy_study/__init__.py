"""A study without torch, whose numbers are known in closed form. See Project.add_toy."""
