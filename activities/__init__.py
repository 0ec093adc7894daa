"""What workflows have done for them: persistence, model calls and tools."""
