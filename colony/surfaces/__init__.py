"""Ways to look at a colony: terminal, Markdown, HTML, the live view, HTTP and MCP."""
