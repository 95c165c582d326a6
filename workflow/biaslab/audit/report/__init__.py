"""An audit's page, tables and summary."""
