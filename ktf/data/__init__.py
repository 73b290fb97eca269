"""Logs: reading, simulating, splitting and batching them."""
