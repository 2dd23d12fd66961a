"""What Colony knows about each toolchain. Every module has `find` and `MANIFESTS`."""
