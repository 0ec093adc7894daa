"""Agents: definitions, versions, drafts, starters and releases."""
