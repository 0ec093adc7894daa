"""Runs, and what they draw on."""
