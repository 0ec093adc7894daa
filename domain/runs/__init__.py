"""Runs: transcripts, tools, and the resources that runs draw on."""
