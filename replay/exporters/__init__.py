"""Sessions out of a log: as JSON lines or a smaller log, which lose nothing, or as spans."""
