"""Labelling judged answers, and holding judges to the labels."""
