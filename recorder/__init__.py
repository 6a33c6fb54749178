"""A proxy for the Model Context Protocol that records every message and cuts loops."""

__version__ = "0.2.0"
