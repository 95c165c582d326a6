"""Score stored models. Each module is its own run, so editing one leaves the others cached."""
