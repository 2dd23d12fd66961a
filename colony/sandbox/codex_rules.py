"""Restates access rules in the form that Codex's Linux sandbox can enforce.

That sandbox hides a folder by mounting over it after it has mounted all that is readable, so
nothing readable can lie inside a hidden folder. Such a folder is left out of the rules instead:
each folder above it is replaced by rules for its other entries, and the rest does not exist.
Where that cannot be done, the folder's present entries are hidden one by one.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from colony.sandbox.access import Access, rule_for
from colony.sandbox.sandbox import TMP

ROOT = Path("/")
SHARED_MEMORY = Path("/dev/shm")
"""Writable in the rules that leave out the root, since Codex then makes /dev read-only."""

_MINIMAL = ":minimal"
"""Codex's name for the system's folders, and the only way to keep links such as /bin."""
_IN_MINIMAL = [ROOT / name for name in ("bin", "sbin", "usr", "etc", "lib", "lib64", "nix/store")]
_MADE_BY_CODEX = (Path("/dev"), Path("/proc"))
_MOST_ENTRIES = 300
"""Each entry is a mount, and all must fit in one argument."""

Rules = Mapping[Path, Access]


def filesystem_table(access: Rules) -> dict[str, Access]:
    """Returns the `filesystem` table of a profile in which the innermost rule decides."""
    rules: dict[Path, Access] = {ROOT: "read", **access}
    if sys.platform == "linux":
        rules = _mountable(rules)
    table = {str(path): allowed for path, allowed in sorted(rules.items())}
    return table if ROOT in rules else {_MINIMAL: "read", **table, str(SHARED_MEMORY): "write"}


def divide(
    rules: Rules, checkout: Path, in_tmp: Sequence[Path]
) -> tuple[dict[Path, Access], dict[Path, Access]]:
    """Returns the rules for Codex's sandbox, and those for the private /tmp around Codex.

    Once a hidden file in /tmp has gone, Codex fails every command in trying to make it again. So
    it is told neither of a checkout there, nor of files outside the entries `in_tmp`.
    """
    around: dict[Path, Access] = {SHARED_MEMORY: "empty"}
    if TMP in checkout.parents and not Path.home().resolve().is_relative_to(checkout):
        around |= {path: rules[path] for path in rules if path.is_relative_to(checkout)}
    shown = [*in_tmp, *(path for path in rules if rules[path] != "none")]
    entries = set(filter(None, map(_entry_of_tmp, shown)))
    inner = {
        path: allowed
        for path, allowed in rules.items()
        if allowed != "none" or (path not in around and _entry_of_tmp(path) in {None, *entries})
    }
    return inner, around


def _entry_of_tmp(path: Path) -> str | None:
    """Returns the name of the entry of /tmp that a path lies in, or None outside /tmp."""
    return path.parts[len(TMP.parts)] if TMP in path.parents else None


def _mountable(rules: Rules) -> dict[Path, Access]:
    """Returns rules with the same effect, and nothing readable directly inside a hidden folder."""
    # Codex fails to hide what is hidden already.
    wanted = {
        path: allowed
        for path, allowed in rules.items()
        if allowed != "none" or rule_for(rules, path.parent) != "none"
        if not os.path.islink(path) or _is_plainly_readable(path, rules)
    }
    around = {_decider(path.parent, wanted) for path in wanted if wanted[path] == "read"}
    opened = {folder for folder in around if wanted[folder] == "none"}
    absent = {folder for folder in opened if _can_be_left_out(folder, wanted)}
    split = {parent for folder in absent for parent in folder.parents}
    result = dict(wanted)
    for folder in split:
        if rule_for(wanted, folder) == "read":
            shown = [entry for entry in _entries(folder) if _is_plainly_readable(entry, wanted)]
            result |= {entry: "read" for entry in shown if entry not in result}
    for folder in opened - absent:
        result |= dict.fromkeys(_hidden_entries(folder, wanted), "none")
        result[folder] = "read"
        # Its links stay in sight, and Codex refuses a rule for one inside a writable folder.
        result = {p: a for p, a in result.items() if p.parent != folder or not os.path.islink(p)}
    return {path: allowed for path, allowed in result.items() if path not in split | absent}


def _decider(path: Path, rules: Rules) -> Path:
    """Returns the innermost path with a rule, of `path` and the folders above it."""
    return next(place for place in (path, *path.parents) if place in rules)


def _can_be_left_out(folder: Path, rules: Rules) -> bool:
    """Returns whether each folder above this one can be replaced by rules for its entries."""
    if Path.home() != Path.home().resolve():  # The link that leads there would be lost.
        return False
    if any(map(folder.is_relative_to, (TMP, *_IN_MINIMAL))):
        return False
    return all(
        rules.get(above) != "write" and len(_entries(above)) <= _MOST_ENTRIES
        for above in folder.parents
    )


def _is_plainly_readable(entry: Path, rules: Rules) -> bool:
    """Returns whether a rule may name the entry. For a link, Codex shows its whole target."""
    if not os.path.islink(entry):
        return entry not in _MADE_BY_CODEX
    target = Path(os.path.realpath(entry))
    hides = any(rules[path] == "none" and path.is_relative_to(target) for path in rules)
    return os.path.exists(target) and rule_for(rules, target) != "none" and not hides


def _hidden_entries(folder: Path, rules: Rules) -> list[Path]:
    """Returns what is now in a hidden folder, except the folders that lead to rules inside it."""
    ways = {parent for path in rules for parent in path.parents}
    hidden: list[Path] = []
    folders = [folder]
    while folders:
        for entry in _entries(folders.pop()):
            if entry in rules or os.path.islink(entry):
                continue
            if entry in ways:
                folders.append(entry)
            else:
                hidden.append(entry)
    return hidden


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []
