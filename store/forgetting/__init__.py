"""Forgetting: deleting records, and finding a text in every table."""
