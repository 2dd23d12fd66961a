"""Runs jobs: agents' turns and sensor runs. Each takes and returns plain data, to run anywhere."""
