"""Users' files as data frames: where the table is, and what each column holds."""
