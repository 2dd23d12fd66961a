"""What a failure of Codex means. Its error events have a message, but no code."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time

from colony.agents.adapter import CREDIT_FIX, MODEL_FIX, End
from colony.journal.events import Ending, Quota

LOGIN_FIX = "Run `codex login`, or correct the API key."

# The first that matches decides.
_KINDS: list[tuple[str, Ending, str]] = [
    (r"hit your usage limit|usage_limit_reached", "usage-limit", ""),
    (r"ran out of room|context.(window|length)|exceeds the maximum length", "overflow", ""),
    (
        r"quota exceeded|insufficient_quota|out of credits|spend cap|status:? 402",
        "fatal",
        CREDIT_FIX,
    ),
    (r"upgrade to plus", "fatal", CREDIT_FIX),
    (r"status:? 429|rate.limit", "usage-limit", ""),
    (r"status:? (5\d\d|408)|high demand|at capacity|overloaded", "outage", ""),
    (r"status:? 40[13]|(log|sign) in again|access token|refresh token", "fatal", LOGIN_FIX),
    (r"missing environment variable", "fatal", "Set that variable, or run `codex login`."),
    (
        r"status:? 404|model_not_found|model.*(not exist|not found|not supported)",
        "fatal",
        MODEL_FIX,
    ),
    (r"reasoning.effort|unsupported.(value|parameter)", "fatal", MODEL_FIX),
    (r"disconnected|connection|network|timed out|timeout|error sending request", "outage", ""),
]
_RESET = re.compile(r"try again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M", re.I)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


def classify(message: str, quotas: Sequence[Quota]) -> End:
    for pattern, ending, fix in _KINDS:
        if re.search(pattern, message[:2000], re.IGNORECASE):
            reset = _reset(message, quotas) if ending == "usage-limit" else None
            return End(ending, message, fix, reset)
    return End("crashed", message)


def _reset(message: str, quotas: Sequence[Quota]) -> float | None:
    if exact := [quota.resets_at for quota in quotas if quota.used >= 1 and quota.resets_at]:
        return max(exact)
    if stated := _RESET.search(message):
        month, day, year, hour, minute, half = stated.groups()
        with suppress(ValueError):
            when = date(int(year), _MONTHS.index(month) // 4 + 1, int(day)) if day else date.today()
            clock = time(int(hour) % 12 + (12 if half.upper() == "P" else 0), int(minute))
            # In local time, with the seconds dropped: only the next minute is sure to be past it.
            return datetime.combine(when, clock).timestamp() + 60
    return None
