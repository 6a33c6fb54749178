"""Reproduce, inspect and test against the sessions that `recorder` logged."""
