"""The `evaluable` command: an HTTP client, and the embedded stack."""
