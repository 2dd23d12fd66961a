"""plan.json: its models, the life cycle of a task, ranking and storage."""
