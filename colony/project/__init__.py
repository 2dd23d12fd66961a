"""The user's folder outside a run: opening it, its goal, archives and cleaning up."""
