"""Finds the secrets that Colony can know of, and masks them in text."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from colony.credentials import is_secret_name, keys_in, well_known_keys
from colony.files import MB
from colony.sandbox.environment import Withheld

MASK = "[secret]"
SHORTEST = 8

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w./:@-]{1,200})[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S+))""",
    re.MULTILINE,
)
# `postgres` or `changeme` as a password: masking it would garble logs and refuse honest changes.
_ORDINARY = re.compile(r"[a-z_-]{,15}|[A-Z][a-z]{,14}|\$\{?\w+\}?|-----[A-Z ]+-----")


def known_secrets(withheld: Withheld, more: Iterable[str] = ()) -> list[str]:
    """Returns the secrets in the environment, the withheld files and `more`, longest first.

    They are masked in output, and a change that adds one does not land.
    """
    pairs = list(os.environ.items())
    for path in (*withheld.login_files, *withheld.project_files):
        pairs += assignments(path)
    guessed, found = list(more), set()
    for name, value in pairs:
        guessed += (key for key in keys_in(value) if "\n" not in key)
        if name in withheld.key_variables:
            found.add(value.strip())
        elif is_secret_name(name) and not _is_path(value):
            guessed += value.splitlines()
    found.update(text for text in map(str.strip, guessed) if not _ORDINARY.fullmatch(text))
    secrets = (text for text in found - withheld.committed if len(text) >= SHORTEST)
    return sorted(secrets, key=lambda secret: (-len(secret), secret))


def mask(text: str, secrets: Iterable[str]) -> str:
    """Returns the text with each secret replaced by MASK."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def mask_with_keys(text: str, secrets: Iterable[str]) -> str:
    """Masks the secrets, and whatever has the shape of a well-known key."""
    return mask(text, [*secrets, *well_known_keys(text)])


def read_table(path: Path) -> dict[str, Any]:
    """Returns a JSON or TOML file's table, or an empty one if the file cannot be read.

    A damaged file is for the program that owns it to report.
    """
    parse = tomllib.loads if path.suffix == ".toml" else json.loads
    try:
        table = parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return table if isinstance(table, dict) else {}


def _is_path(value: str) -> bool:
    return value.startswith(("./", "../", "~/")) or (value[:1] == "/" and os.path.exists(value))


def _strings(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Yields each string in nested tables, with the key that it is under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key != "env_key":  # Its value is the name of a variable, and no secret.
                yield from _strings(key, inner)


def assignments(path: Path) -> list[tuple[str, str]]:
    """Returns the names and values in a JSON, TOML or `.env` file."""
    if not path.is_file():
        return []
    if path.suffix in (".json", ".toml"):
        return list(_strings("", read_table(path)))
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MB)
    except OSError:
        return []
    return [(name, "".join(value)) for name, *value in _ASSIGNMENT.findall(text)]
