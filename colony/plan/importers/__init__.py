"""Task lists of other tools, read into the plan."""
