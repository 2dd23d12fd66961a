"""The agent CLIs: starting a turn, reading its events, and saying how it ended."""
