"""The read models that HTTP and MCP give out, which are those that `--json` prints."""

from collections.abc import Callable

from colony.paths import ProjectPaths
from colony.plan.models import Model
from colony.views.named import named
from colony.views.status import status
from colony.views.triage import triage

QUESTIONS: dict[str, Callable[[ProjectPaths, str, int | None], Model]] = {
    "status": lambda paths, _, limit: status(paths, limit),
    "triage": lambda paths, _, limit: triage(paths, limit),
    "explain": named,
}
