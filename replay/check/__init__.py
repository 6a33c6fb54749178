"""Run the core again on a recording: under its own policy, or under another."""
