"""Starts a turn of an agent's CLI, reads its events, and reports how it ended."""
