"""Goal in, tested commits out."""

__version__ = "0.1.0"
