"""Webhooks, their deliveries, and the bodies that are sent."""
