"""Compare one answer with another: for verify, snapshots, diff and the misses of the mock.

`transcripts` reads a log into `steps`, `differences` finds where two answers differ, and `checks`
reports it. Every message is redacted as it is read, so nothing compared or stored holds a secret.
"""
