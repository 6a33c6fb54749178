"""The demo: an SDK client stuck on one question, and the SDK server that it asks.

It runs the real commands, and needs no network and no model. Without `--db` it leaves no file.
"""
