"""The demo: SDK clients that are stuck on one question, and the SDK server that they ask.

It runs the real commands, and needs no network and no model. Without `--db` it leaves no file.
"""
