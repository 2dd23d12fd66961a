"""The read models that HTTP and MCP give out, which are those that `--json` prints."""

from collections.abc import Callable

from colony.paths import ProjectPaths
from colony.plan.models import Model
from colony.reports.named import named
from colony.reports.status import status
from colony.reports.triage import triage

QUESTIONS: dict[str, Callable[[ProjectPaths, str, int | None], Model]] = {
    "status": lambda paths, _, limit: status(paths, limit),
    "triage": lambda paths, _, limit: triage(paths, limit),
    "explain": named,
}
