"""Send a recording's requests to a live server, and compare its answers with the recorded ones."""

TIMEOUT_SECONDS = 30.0
