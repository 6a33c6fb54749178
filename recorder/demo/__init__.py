"""The demo: an SDK client stuck on one question, and the SDK server that it asks."""
