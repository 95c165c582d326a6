"""Methods that are a penalty or a loss on each batch."""
