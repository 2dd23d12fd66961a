"""`colony demo`: the real loop, git and gate, with a script in place of a model."""
