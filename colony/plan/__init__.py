"""plan.json: its models, store, operations and ranking. Knows no git and no agent."""
