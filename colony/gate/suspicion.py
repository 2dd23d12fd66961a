"""Scores the suspect of a regression from named evidence that adds up. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from colony.journal.events import Evidence
from colony.settings import GateSettings

Repeat = Literal["always", "often", "no"]


@dataclass(frozen=True)
class Facts:
    repeats: Repeat
    """Whether the failure comes back on the suspect and not on its parent."""
    files: Sequence[str]
    """What the suspect changed."""
    test_files: Sequence[str]
    """Where the failing tests are, if that is known."""
    text: str
    """What they printed, and their source."""
    sensors: int
    landings: int
    """In the window, the suspect included."""


def weigh(facts: Facts) -> list[Evidence]:
    found = {}
    if facts.repeats == "always":
        found["reproduced on it and not on its parent"] = 0.9
    elif facts.repeats == "often":
        found["fails on it more often than on its parent, but not always"] = 0.6
    if touches := _touches(facts):
        found["the failing tests touch its files"] = 0.2
    if facts.sensors > 1:
        found["several sensors fell"] = 0.2
    # Reproduction is enough alone: nothing circumstantial counts against it.
    if facts.repeats != "always":
        if facts.landings > 1:
            found["other landings in the window"] = -min(0.05 * (facts.landings - 1), 0.1)
        if facts.test_files and not touches:
            found["an unrelated area"] = -0.2
    return [Evidence(name=name, points=points) for name, points in found.items()]


def _touches(facts: Facts) -> bool:
    words = set(facts.text.replace("_", " ").translate(_BREAKS).split())
    for path in facts.files:
        stem = PurePosixPath(path).stem.replace("_", " ").translate(_BREAKS).split()
        if path in facts.test_files or (stem and words.issuperset(stem)):
            return True
    return False


_BREAKS = str.maketrans(dict.fromkeys("/.:,;-'\"()[]{}<>", " "))


def total(evidence: Sequence[Evidence]) -> float:
    return round(min(max(sum(item.points for item in evidence), 0), 1), 2)


def action(
    score: float, limits: GateSettings, revertible: bool
) -> Literal["revert", "repair", "note"]:
    if score >= limits.revert_score and revertible:
        return "revert"
    return "repair" if score >= min(limits.pause_score, limits.revert_score) else "note"
