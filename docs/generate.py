"""Rewrites the parts of the manual that come from the code: python docs/generate.py"""

import json
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

from colony.cli.app import app
from colony.settings import Settings

DOCS = Path(__file__).parent
MARK = "<!-- From here on, written by docs/generate.py. -->\n"


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def commands(command, words):
    """A section for the command and for each of its own commands."""
    arguments, rows = [], []
    for parameter in command.params:
        if getattr(parameter, "hidden", False):
            continue
        is_option = parameter.param_type_name == "option"
        name = value = parameter.metavar or parameter.name.upper()
        if is_option:
            name = parameter.opts[0] + ("" if parameter.is_flag else f" {value}")
        else:
            arguments.append(value if parameter.required else f"[{value}]")
        shown = parameter.show_default
        default = shown if isinstance(shown, str) else parameter.default
        text = (parameter.help or "") + (f" Default: {default}." if default else "")
        if is_option or text:
            rows.append(f"- `{name}`" + (f": {cell(text)}" if text else ""))
    yield f"{'#' * min(len(words), 3)} `{' '.join([*words, *arguments])}`"
    yield from filter(None, [cell(command.help or ""), "\n".join(rows)])
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, [*words, name])


def settings():
    schema = Settings.model_json_schema()

    def resolve(field):
        field = field.get("additionalProperties") or field.get("anyOf", [field])[0]
        return schema["$defs"][field["$ref"].rpartition("/")[2]]["properties"]

    for name, field in schema["properties"].items():
        keys, heading = resolve(field), name + ".NAME" * ("additionalProperties" in field)
        if name == "roles":
            yield f"## `[roles.ROLE]`\n\nROLE is one of {', '.join(keys)}."
            keys = resolve(keys["reviewer"])
        else:
            yield f"## `[{heading}]`"
        rows = ["| Key | Default | Meaning |", "|---|---|---|"]
        for key, about in keys.items():
            default = "" if about.get("default") is None else f"`{json.dumps(about['default'])}`"
            rows.append(f"| `{key}` | {default} | {cell(about['description'])} |")
        yield "\n".join(rows)


def pages():
    top = get_command(app).commands
    reference = [part for name in sorted(top) for part in commands(top[name], ["colony", name])]
    for name, parts in (("commands.md", reference), ("settings.md", settings())):
        written = (DOCS / name).read_text().partition(MARK)[0]
        yield DOCS / name, written + MARK + "\n" + "\n\n".join(parts) + "\n"
    for name in ("plan", "settings"):
        schema = subprocess.check_output(
            [sys.executable, "-m", "colony", "schema", name], text=True
        )
        yield DOCS / "schemas" / f"{name}.json", schema


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
