"""Works out from a failed job's output which withheld file, variable or host it needed."""

import json
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from colony.sandbox.access import rule_for
from colony.sandbox.registries import PROXY_VARIABLE
from colony.sandbox.sandbox import Sandbox
from colony.text import join_first

MOST_NAMED = 5
OUTPUT_CHARACTERS = 200_000

_COMPLAINT = re.compile(
    r"no such file|enoent|not ?found|no module named|cannot (find|import|load|open|read|resolve)"
    r"|(could ?n[o']t|can't|unable to|failed to) (find|load|open|read|resolve)|missing|required"
    r"|(does not|doesn't) exist|not (set|defined|configured|present)|unset|undefined|keyerror"
    r"|must (be|provide|have|not be)|improperlyconfigured|\bset the\b|invalid environment"
    r"|permission denied|not permitted|eacces|unbound variable|(cannot|can't) connect",
    re.IGNORECASE,
)
_PATH = re.compile(r"""(?<![\w./])~?/[^\s"'`:;,()<>\[\]\0]{1,1000}""")
_QUOTED_PATH = re.compile(r"""(?<=["'])~?/[^\n"'\0]{1,1000}(?=["'])""")
# How tools complain of a login without naming it.
_PROXY_LOGIN = re.compile(r"(?i)proxy authentication required|(?:code|response|status)[ =]407\b")
_GIT_LOGINS = {
    "Permission denied (publickey": "~/.ssh",
    "Host key verification failed": "~/.ssh",
    "could not read Username for": "~/.netrc",
}


def complaints(output: str) -> str:
    """Returns the lines that say something is missing, and a bare name just before one."""
    lines = [line[:1000] for line in output[-OUTPUT_CHARACTERS:].splitlines()]
    kept = []
    for before, line in zip(["", *lines], lines, strict=False):
        if _COMPLAINT.search(line):
            kept += [before, line] if re.fullmatch(r"(E\s)?\s*\w+", before) else [line]
    return "\n".join(kept)


def variables_in(said: str) -> set[str]:
    """Returns the words in complaints that may name a variable."""
    # Pydantic's settings name a missing variable in lower case, on a line of its own.
    fields = re.findall(r"\b(\w+)\n.*[Ff]ield required", said)
    return {*re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", said), *map(str.upper, fields)}


def explain(sandbox: Sandbox, output: str, refused_hosts: Collection[str] = ()) -> str:
    """Returns advice that names what the job was denied and the settings that allow it, or ""."""
    said, settings = complaints(output), sandbox.settings.sandbox
    variables = variables_in(said)
    if _PROXY_LOGIN.search(output[-OUTPUT_CHARACTERS:]):
        variables.update(filter(PROXY_VARIABLE.fullmatch, os.environ))
    variables.intersection_update(sandbox.withheld_variables(), os.environ)
    logins = _hidden_paths(sandbox, " ".join(v for k, v in _GIT_LOGINS.items() if k in output))
    listed = settings.network if isinstance(settings.network, list) else []
    wanted: dict[str, tuple[Sequence[str], Collection[str]]] = {
        "env": (settings.env, variables),
        "readable": (settings.readable, logins | _hidden_paths(sandbox, said)),
        "network": (listed, refused_hosts),
    }
    names, lines = [], []
    for key, (allowed, more) in wanted.items():
        if first := sorted(more)[:MOST_NAMED]:
            names += first
            lines.append(f"{key} = {json.dumps([*allowed, *first], ensure_ascii=False)}")
    if not names:
        return ""
    price = " and push with it" if logins else ""
    return (
        f"The sandbox withholds {join_first(names, MOST_NAMED)}. If agents and their tests may "
        f"have that{price}, add to colony.toml:\n\n[sandbox]\n" + "\n".join(lines)
    )


def _hidden_paths(sandbox: Sandbox, said: str) -> set[str]:
    """Returns the hidden paths that `said` mentions, spelled as colony.toml would have them."""
    if not (sandbox.enabled and said):
        return set()
    access, home = sandbox.access(), Path.home().resolve()
    found = set()
    said = said.replace(f"{sandbox.home}/", "~/").replace(f"{home}/", "~/")
    for name in list(dict.fromkeys([*_QUOTED_PATH.findall(said), *_PATH.findall(said)]))[:200]:
        path = Path(os.path.realpath(os.path.expanduser(name.rstrip("."))))
        is_around_others = any(other != path and other.is_relative_to(path) for other in access)
        if os.path.exists(path) and rule_for(access, path) == "none" and not is_around_others:
            found.add(f"~/{path.relative_to(home)}" if home in path.parents else str(path))
    return found
