"""Detects a project's sensors, reads their reports and compares their readings."""
