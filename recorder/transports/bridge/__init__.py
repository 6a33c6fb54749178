"""Any back as a Streamable HTTP server."""
