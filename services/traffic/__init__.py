"""Taking in traces and feedback."""
