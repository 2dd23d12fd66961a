"""Reads a project's YAML files. One that does not parse, or is too large, counts as empty."""

from functools import lru_cache
from typing import Any

import yaml

from colony.sensors.project_files import Files, section, text

_MOST_CHARACTERS = 200_000
_MOST_SIZE = 2_000_000
"""The most that a file may hold once its aliases are written out, which can multiply it."""


def yaml_table(files: Files, path: str) -> dict[str, Any]:
    """Returns a file's mapping, with every scalar as a string. Callers must not edit it."""
    return parse_table(text(files, path))


def parse_table(source: str) -> dict[str, Any]:
    """Returns the mapping in this YAML, as `yaml_table` does."""
    return _parse(source) if len(source) <= _MOST_CHARACTERS else {}


def as_list(value: Any) -> list[Any]:
    """Returns a value that may be a list, one item or missing, as a list."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def scalar(data: Any, key: str) -> str:
    """Returns the string under a key, or an empty one."""
    value = section(data).get(key)
    return value if isinstance(value, str) else ""


def scalars(data: Any, *keys: str) -> dict[str, str]:
    """Returns the entries under nested keys whose values are strings."""
    return {key: value for key, value in section(data, *keys).items() if isinstance(value, str)}


@lru_cache(maxsize=64)
def _parse(source: str) -> dict[str, Any]:
    size = 0

    def merged(value: Any) -> Any:
        nonlocal size
        size += 20 + (len(value) if isinstance(value, str) else 0)
        if size > _MOST_SIZE:
            raise ValueError("too large")
        if isinstance(value, list):
            return [merged(item) for item in value]
        if not isinstance(value, dict):
            return value
        own = {merged(key): merged(item) for key, item in value.items()}
        bases = reversed(as_list(own.pop("<<", None)))
        return {key: item for base in bases for key, item in section(base).items()} | own

    try:
        # BaseLoader builds only strings, lists and mappings, and keeps `on` and `3.10` as written.
        return section(merged(yaml.load(source, yaml.BaseLoader)))
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}
