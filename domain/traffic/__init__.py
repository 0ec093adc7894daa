"""Traces of agents that run elsewhere, on their way to being runs."""
