"""Suites: their cases and revisions, their history, and suggested cases."""
