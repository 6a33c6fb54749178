"""The snippet edit tool. It writes a file only with the whole text that it has just read."""
