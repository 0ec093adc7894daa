"""Suites from the files that people already have. `reading.read_suite` is the entry point."""
