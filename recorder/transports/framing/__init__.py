"""Lines, SSE events and HTTP heads."""
