"""What every process stands on: connections, the outbox, settings, logs and traces."""
