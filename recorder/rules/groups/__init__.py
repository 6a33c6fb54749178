"""Tool groups: which tools are listed, the probes that decide it, and telling the client."""
