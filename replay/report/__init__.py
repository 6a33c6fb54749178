"""One HTML file that shows a log's sessions. It loads nothing, and recorded text stays text."""
