"""Calls to models: which provider, how many at once, and what each kind of failure leads to."""
