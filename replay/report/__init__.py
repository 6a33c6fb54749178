"""One HTML file that shows a log's runs. It loads nothing, and recorded text stays text."""
