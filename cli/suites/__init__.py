"""Suites: cases, their files and history, and suggested cases."""
