"""Bring sessions into a log: our own exports and logs, other tools' recordings, and chats."""
