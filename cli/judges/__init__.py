"""Checking the judge against people."""
