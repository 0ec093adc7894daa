"""Forgetting: retention, and erasing a person's data."""
