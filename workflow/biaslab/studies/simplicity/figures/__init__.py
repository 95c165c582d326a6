"""One module per kind of figure. They read only what the evaluate stage wrote."""
