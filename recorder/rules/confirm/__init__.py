"""Confirmations: which calls need one, what the user is shown, and how the user is asked."""
