"""Evaluations, their results and targets, comparisons of models, and usage."""
