"""progress.txt: a log for people, with each turn's last message and each decision of the gate."""

import time
from contextlib import suppress
from pathlib import Path

from colony.journal.events import Decided, Event, PersonDecided, TurnEnded
from colony.text import one_line, strip_controls


def append_progress(path: Path, event: Event) -> None:
    """Adds the event's entry, if it has one. The journal has it all, so a failure stops nothing."""
    if entry := _entry(event):
        with suppress(OSError), path.open("a", encoding="utf-8") as progress:
            progress.write(entry)


def _entry(event: Event) -> str:
    match event:
        case TurnEnded():
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(event.at))
            what = " ".join(filter(None, [event.role, event.task]))
            heading = f"\n## {when}  iteration {event.iteration}: {what}, {event.ending}\n"
            lines = strip_controls(f"{event.summary}\n{event.detail}").strip().splitlines()
            return heading + "".join(f"  {text}\n" for text in lines)
        case Decided() if event.result != "deferred":
            what = event.change.task or f"iteration {event.change.iteration}"
            return f"Gate: {what} {event.result}. {one_line(event.reason, 300)}".rstrip() + "\n"
        case PersonDecided():
            return f"A person: {one_line(f'{event.reply} {event.reason}', 300)}\n"
    return ""
