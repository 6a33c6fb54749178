"""Figures on the tools of a server, over any number of its sessions.

Repeats and determinism are judged by the code that the timeline and `--learn` use, so they agree.
"""
