"""Runs untrusted commands: what they may see, and that nothing of them outlives a job."""
