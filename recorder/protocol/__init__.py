"""What MCP says, and the judgments that follow from a message alone.

Each judgment has one home here, and the proxy and `replay` both use it. Nothing in this package
knows of sessions, events or rules, and nothing does I/O.
"""
