"""Verdicts: comparisons, and an agent's evolution."""
