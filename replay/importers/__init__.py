"""Sessions into a log: from exports, other logs, other recorders' files and chats.

A file is known by its content. Every event is checked and redacted, an import is whole or not at
all, and importing a file again adds nothing.
"""
