"""Hold one answer against another: for verify, snapshots, diff and the misses of the mock."""
