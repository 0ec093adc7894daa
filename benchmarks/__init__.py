"""Timings of Evaluable and its peers. Nothing here runs in the tests."""
