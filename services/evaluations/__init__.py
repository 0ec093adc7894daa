"""Evaluations: samples, results, reports and usage."""
