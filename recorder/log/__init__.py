"""The event log: redaction, the journal, and the SQLite store behind it."""
