"""Figures on the tools of a server, over any number of its sessions."""
