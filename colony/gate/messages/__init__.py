"""The messages of the commits that land, in the project's own convention."""
