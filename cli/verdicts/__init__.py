"""Comparisons, the evolution and coverage."""
