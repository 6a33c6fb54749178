"""Backs face the server."""
