"""Suites: cases, checks, import and export."""
