"""Checking a judge against people: their labels, its agreement with them, and scoring another."""
