"""Take sessions out of a log: as JSON lines, as a smaller log, or as OpenTelemetry spans."""
