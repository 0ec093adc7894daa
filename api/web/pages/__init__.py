"""A module of pages for each feature."""
