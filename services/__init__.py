"""Use cases. Each takes a transaction and, unless only the worker calls it, an actor."""
