"""One adapter per agent CLI, process supervision and the sandbox."""
