"""The one path by which a change lands."""
