"""Draws reports: the terminal, Markdown, HTML, `watch`, HTTP, MCP and pull requests."""
