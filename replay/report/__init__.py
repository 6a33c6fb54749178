"""One HTML file that shows a log's sessions, and needs nothing else."""
