"""Publishes the store to MLflow. Internal: not part of the public API."""
