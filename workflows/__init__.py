"""Temporal workflows. They only orchestrate, and pass ids and counts."""
