"""Reads commitlint's settings into a convention. Settings in JavaScript are never run."""

import re
from contextlib import suppress
from typing import Any

from colony.gate.messages.convention import TYPES, Convention
from colony.sensors.project_files import Files, section, table, text
from colony.sensors.yaml_files import as_list, parse_table

_SCRIPTS = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts")
_FILES = (
    *(f".commitlintrc{ending}" for ending in ("", ".json", ".yaml", ".yml", *_SCRIPTS)),
    *(f"commitlint.config{ending}" for ending in _SCRIPTS),
)
_SHARED: dict[str, list[Any]] = {
    "subject-case": ["2", "never", ["sentence-case"]],
    "subject-full-stop": ["2", "never"],
    "type-empty": ["2", "never"],
}
_PRESETS: dict[str, dict[str, list[Any]]] = {
    "config-conventional": {
        **_SHARED,
        "type-enum": ["2", "always", list(TYPES)],
        "header-max-length": ["2", "always", "100"],
        "body-max-line-length": ["2", "always", "100"],
        # To commitlint, a footer begins at the first line of the body that names an issue.
        "footer-max-line-length": ["2", "always", "100"],
    },
    "config-angular": {
        **_SHARED,
        "type-enum": ["2", "always", [name for name in TYPES if name != "chore"]],
        "header-max-length": ["2", "always", "72"],
    },
}
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?\*/""", re.DOTALL)
_RULE = re.compile(r"""["']([a-z]+(?:-[a-z]+)+)["']\s*:\s*(\[(?:[^][]|\[[^][]*\])*\])""")


def with_commitlint(learned: Convention, files: Files) -> Convention:
    """Returns the convention with commitlint's rules, which outrank the history."""
    rules, found = _rules(files), learned.model_copy()

    def value(name: str, when: str = "always") -> Any:
        return rules[name][2] if name in rules and rules[name][1] == when else None

    def is_set(name: str, when: str) -> bool:
        return name in rules and rules[name][1] == when

    def allowed(name: str, used: list[str]) -> list[str]:
        listed = value(name) if isinstance(value(name), list) else []
        if any(str(each).startswith("...") for each in listed):
            return []  # The rest is computed, so these are not all that it allows.
        names = [each for each in listed if re.fullmatch(r"[\w@][\w@./-]*", str(each))]
        return list(dict.fromkeys([*(each for each in used if each in names), *names]))

    def least(*names: str) -> int | None:
        numbers = (int(value(name)) for name in names if str(value(name)).isdecimal())
        return min((number for number in numbers if number >= 20), default=None)

    if "type-enum" in rules or is_set("type-empty", "never"):
        if found.label != "type":
            found = Convention(label="type", case="lower")
        if types := allowed("type-enum", found.types):
            found.types, found.only_these_types = types, True
    if scopes := allowed("scope-enum", found.scopes):
        found.scopes, found.only_these_scopes = scopes, True
    if "scope-empty" in rules:
        found.scope = "always" if is_set("scope-empty", "never") else "never"
    required = as_list(value("subject-case"))
    allows_lower = "lower-case" in required or "lowercase" in required
    if "sentence-case" in as_list(value("subject-case", "never")):
        found.case = "never-upper"
    elif "sentence-case" in required and not (allows_lower and found.case == "lower"):
        found.case = "upper"
    elif allows_lower:
        found.case = "all-lower"
    found.no_full_stop |= is_set("subject-full-stop", "never")
    found.subject_limit = least("header-max-length", "subject-max-length") or found.subject_limit
    found.line_limit = least("body-max-line-length", "footer-max-line-length")
    return found


def _rules(files: Files) -> dict[str, list[Any]]:
    """Returns each rule that is on, as its level, `always` or `never`, and its value."""
    settings = _settings(files)
    extends = " ".join(map(str, as_list(settings.get("extends"))))
    rules = {
        k: v for name, preset in _PRESETS.items() if name in extends for k, v in preset.items()
    }
    rules |= {k: v for k, v in section(settings, "rules").items() if v and isinstance(v, list)}
    defaults = ["always", None]  # For a rule that stops after its level, or before its value.
    return {
        name: [*rule, *defaults[len(rule) - 1 :]]
        for name, rule in rules.items()
        if not str(rule[0]).endswith(("0", "Disabled"))
    }


def _settings(files: Files) -> dict[str, Any]:
    if packaged := section(table(files, "package.json"), "commitlint"):
        return packaged
    name = next((name for name in _FILES if name in files), None)
    source = text(files, name)[:100_000].expandtabs(2) if name else ""
    if not (name and name.endswith(_SCRIPTS)):
        return parse_table(source)
    source = _COMMENT.sub(lambda found: found[1] or "", source)
    rules: dict[str, Any] = {}
    for rule, value in _RULE.findall(source):
        # A JavaScript list of literals is a YAML list too.
        with suppress(KeyError):
            rules[rule] = parse_table(f"rule: {' '.join(value.split())}")["rule"]
    return {"extends": source, "rules": rules}
