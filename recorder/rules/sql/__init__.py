"""Read-only SQL. A statement that cannot be shown to be one read counts as a write."""
