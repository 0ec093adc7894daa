"""Traces, and feedback that came before its trace."""
