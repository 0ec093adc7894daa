"""Tables and queries, a module for each feature."""
