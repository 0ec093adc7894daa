"""Webhooks, and the sending of the journal's events to them."""
