"""The read models that HTTP and MCP give out, which are those that `--json` prints."""

from collections.abc import Callable

from colony.places import Places
from colony.plan.models import Model
from colony.views.named import named
from colony.views.status import status
from colony.views.triage import triage

QUESTIONS: dict[str, Callable[[Places, str, int | None], Model]] = {
    "status": lambda places, _, limit: status(places, limit),
    "triage": lambda places, _, limit: triage(places, limit),
    "explain": named,
}
