"""Fronts face the client."""
