"""Forgetting: deleting, retention and erasure."""
