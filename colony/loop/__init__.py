"""The coordinator: schedule, launch, record, recover."""
