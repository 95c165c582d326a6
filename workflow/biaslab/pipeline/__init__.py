"""Job specs, keys, the store and the job runner. Internal: not part of the public API."""
