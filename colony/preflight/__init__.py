"""What `colony doctor` and `colony init` find out before a run."""
