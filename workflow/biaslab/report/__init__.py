"""Figure style, tables, claims and the HTML page. Internal: not part of the public API."""
