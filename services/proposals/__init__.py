"""Proposals, and the improvements that file them."""
