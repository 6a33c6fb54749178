"""One reader for each foreign format. Kinds of line or block that it does not know are skipped."""
