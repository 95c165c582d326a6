"""The model that an audit returns."""
