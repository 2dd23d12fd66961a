"""Ranks sensors by their distance from their targets, to tell a scout or a person where to look."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from colony.journal.events import SensorState
from colony.plan.models import Model
from colony.text import join_first, one_line, plural

Standing = Literal["absent", "behind", "at", "ahead"]


class Gap(Model):
    """How one sensor compares with its target."""

    sensor: str
    standing: Standing
    size: float = 0
    """The shortfall as a share of the target, times the sensor's weight. Negative if ahead."""
    detail: str

    def text(self) -> str:
        return one_line(f"{self.sensor}: {self.standing}. {self.detail}", 300)


def rank(sensors: Sequence[SensorState], configured: Iterable[str] = ()) -> list[Gap]:
    """Returns each sensor's gap, the worst first. A `configured` one that never ran is absent."""
    gaps = [_gap(sensor) for sensor in sensors]
    unmeasured = set(configured) - {sensor.name for sensor in sensors}
    gaps += [Gap(sensor=name, standing="absent", detail="It has not run.") for name in unmeasured]
    if not gaps:
        gaps.append(Gap(sensor="tests", standing="absent", detail="No sensor has run here."))
    return sorted(gaps, key=lambda g: (get_args(Standing).index(g.standing), -g.size, g.sensor))


def _gap(sensor: SensorState) -> Gap:
    if sensor.result == "could-not-run" or (sensor.kind == "number" and sensor.value is None):
        return Gap(sensor=sensor.name, standing="absent", detail="It gave no reading.")
    shortfall, detail = (
        _number_shortfall(sensor) if sensor.kind == "number" else _test_shortfall(sensor)
    )
    behind = shortfall > 0 or sensor.result == "failed"
    return Gap(
        sensor=sensor.name,
        standing="behind" if behind else "ahead" if shortfall < 0 else "at",
        size=round(shortfall * sensor.weight, 4),
        detail=detail,
    )


def share_short(direction: str, aim: float, value: float) -> float:
    """Returns how far a value falls short of an aim, as a share of the larger; negative if past."""
    short = aim - value if direction == "higher" else value - aim
    return short / (max(abs(aim), abs(value)) or 1)


def _number_shortfall(sensor: SensorState) -> tuple[float, str]:
    value, target = sensor.value or 0, sensor.target
    reads = f"It reads {value:,.10g}, {sensor.direction} is better"
    if target is None:
        return 0, f"{reads}, and it has no target."
    share = share_short(sensor.direction, target, value)
    return share, f"{reads}, and the target is {target:,.10g}."


def _test_shortfall(sensor: SensorState) -> tuple[float, str]:
    if sensor.kind == "exit":
        return 1 - sensor.score, "It passes." if sensor.score == 1 else "It fails."
    facts = [f"{sensor.passed:,} of {plural(sensor.passed + sensor.failed, 'test')} pass."]
    facts += [f"Failing: {join_first(sensor.red, 3)}."] if sensor.red else []
    facts += [f"Flaky: {join_first(sensor.flaky, 3)}."] if sensor.flaky else []
    facts += [f"{sensor.skipped:,} skipped."] if sensor.skipped else []
    return 1 - sensor.score, " ".join(facts)
