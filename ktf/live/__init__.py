"""Tracing one student, an answer at a time."""
