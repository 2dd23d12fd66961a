"""Finds the secrets that Colony can know of, and masks them in text."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from colony.files import MB
from colony.sandbox.environment import Withheld

MASK = "[secret]"
SHORTEST = 8

_SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|passphrase|(^|_)pass|(^|_)pat|credentials?|authorization)$"
    r"|secret_?key",
    re.IGNORECASE,
)
_PUBLIC_NAME = re.compile(r"public|publishable", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w./:@-]{1,200})[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S+))""",
    re.MULTILINE,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s@/]+)@")
# `postgres` or `changeme` as a password: masking it would garble logs and refuse honest changes.
_ORDINARY = re.compile(r"[a-z_-]{,15}|[A-Z][a-z]{,14}|\$\{?\w+\}?|-----[A-Z ]+-----")


def known_secrets(withheld: Withheld, files: Sequence[Path] = ()) -> list[str]:
    """Returns the secrets in the environment, the login files and `files`, longest first."""
    pairs = list(os.environ.items())
    for path in withheld.login_files:
        pairs += _strings("", read_table(path))
    for path in files:
        pairs += assignments(path)
    found = set()
    for name, value in pairs:
        guessed = _URL_PASSWORD.findall(value)
        if name in withheld.key_variables:
            found.add(value.strip())
        elif _SECRET_NAME.search(name) and not _PUBLIC_NAME.search(name) and not _is_path(value):
            guessed += value.splitlines()
        found.update(text for text in map(str.strip, guessed) if not _ORDINARY.fullmatch(text))
    return sorted((text for text in found if len(text) >= SHORTEST), key=lambda s: (-len(s), s))


def mask(text: str, secrets: Iterable[str]) -> str:
    """Returns the text with each secret replaced by MASK."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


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
