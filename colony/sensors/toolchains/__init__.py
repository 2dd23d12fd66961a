"""What Colony knows about each language and its tools: one module each, listed in `registry`."""
