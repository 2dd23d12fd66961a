"""What Colony knows about toolchains: detecting checks and reading their reports."""
