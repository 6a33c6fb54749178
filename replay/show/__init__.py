"""A session as a timeline with its loops, in text or JSON."""
