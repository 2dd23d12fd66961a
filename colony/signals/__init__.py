"""Observations that fade unless they are confirmed, and how they become tasks and lessons."""
