"""Pure rules, and the names and payloads of workflows. No I/O."""
