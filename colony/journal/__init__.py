"""The record of every run: its events, their storage in SQLite, and queries over them."""
