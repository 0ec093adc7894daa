"""A module of routes for each feature."""
