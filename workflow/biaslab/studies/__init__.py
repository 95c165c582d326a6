"""One folder per study. Internal: users reach them through targets and config keys."""
