"""Batch prediction, mastery and metrics."""
