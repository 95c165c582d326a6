"""Time our steps beside plain torch loops: `make bench`."""
