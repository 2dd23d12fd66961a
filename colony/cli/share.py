"""The commands that hand something to other tools: pr and schema."""

import json
from typing import Annotated, Literal

import typer

from colony.cli.output import echo
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.settings import Settings
from colony.ui.pull_request import publish


def pr(
    draft: Annotated[bool, typer.Option("--draft", help="Make it a draft.")] = False,
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the only remote, or origin.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="Default: the branch that the plan started from."),
    ] = None,
) -> None:
    """Push what landed, and open or update a pull request."""
    for step in publish(ProjectPaths.find(), remote, base, draft=draft):
        echo(step)


def schema(
    file: Annotated[Literal["plan", "settings"], typer.Argument(metavar="plan|settings")],
) -> None:
    """Print the JSON Schema of plan.json or colony.toml."""
    model = Plan if file == "plan" else Settings
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | model.model_json_schema(), indent=2))
