"""Read a results folder from Python: its measurements, models, data and figures."""
