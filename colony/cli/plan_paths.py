"""A path as it was typed, turned into one from the top of the repository."""

import os
from pathlib import Path


def from_top(path: str) -> str:
    """It is taken as from the top already, unless it is absolute or exists only from here."""
    full = Path(os.path.abspath(path))
    top = next((up for up in (full, *full.parents) if os.path.exists(up / ".git")), None)
    only_here = top and os.path.exists(full) and not os.path.exists(top / path)
    if path and top and (os.path.isabs(path) or only_here or path == "."):
        return full.relative_to(top).as_posix()
    return path
