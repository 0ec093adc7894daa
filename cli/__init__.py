"""The `evaluable` command: an HTTP client, and the commands that start the servers."""
