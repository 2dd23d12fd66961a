"""What agents and people can do to the plan: the operations behind the commands."""
