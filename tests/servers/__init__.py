"""Suites for six third-party servers and our own, and regressions to plant in each.

The snapshots are made afresh, since they hold those servers' own text.
"""
