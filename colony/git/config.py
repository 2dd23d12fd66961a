"""How Colony's commands depart from the user's git settings."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from colony.git.run import Git

# With no attributes, only its content can make a file binary and so hide it from a diff.
OBJECTS = {
    "attr.tree": "",
    "core.attributesFile": os.devnull,
    "core.bigFileThreshold": "512m",
    "diff.suppressBlankEmpty": "false",
}
MERGES = {
    "merge.conflictStyle": "merge",
    "merge.directoryRenames": "false",
    "merge.renames": "true",
    "merge.renormalize": "false",
}
# One file that lists every path and notices every edit.
PLAIN_INDEX = {
    "core.checkStat": "default",
    "core.ignoreStat": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "core.trustctime": "true",
    "core.untrackedCache": "false",
    "diff.autoRefreshIndex": "true",
    "index.sparse": "false",
}
EXACT_FILES = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.fileMode": "true",
    "core.symlinks": "true",
}
# LFS files come from the user's store. One that is not there stays a pointer.
_OFFLINE_LFS = {
    "lfs.url": f"file://{os.devnull}",
    "lfs.skipDownloadErrors": "true",
    "lfs.transfer.maxRetries": "1",
}


def read(git: Git) -> dict[str, str]:
    """Returns all of the git settings that apply, by name."""
    rows = (row.partition("\n") for row in git.fields("config", "-z", "--list"))
    return {name: value for name, _, value in rows}


def parameter(name: str, value: Path) -> str:
    """Quotes one setting as `git -c` hands it on in GIT_CONFIG_PARAMETERS."""
    return "'" + f"{name}={value}".replace("'", "'\\''") + "'"


def identity(config: Mapping[str, str]) -> dict[str, str]:
    """Returns the user's name and address as settings, or Colony's where they have set none."""
    return {
        "user.name": config.get("user.name") or "Colony",
        "user.email": config.get("user.email") or os.environ.get("EMAIL") or "colony@localhost",
    }


def filters(config: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """Returns settings that make the user's filters run in the user's own checkout.

    In a worktree, `./clean.sh` or `python -m nbstripout` would be an agent's code, run unconfined.
    LFS stays there: it runs nothing from the folder, and it measures the file that it is given.
    """
    leave = f"unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd {shlex.quote(str(checkout))} || exit; "
    moved = {
        name: leave.replace("%", "%" if name.endswith(".process") else "%%") + command
        for name, command in config.items()
        if name.startswith("filter.") and name.endswith((".clean", ".smudge", ".process"))
        if command and not name.startswith("filter.lfs.")
    }
    return moved | _OFFLINE_LFS


def text(settings: Mapping[str, str]) -> str:
    """Returns settings as a file that git reads."""
    lines = []
    for key, value in settings.items():
        section, *middle, name = key.split(".")
        subsection = f" {_quoted('.'.join(middle))}" if middle else ""
        lines.append(f"[{section}{subsection}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
