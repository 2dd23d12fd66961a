"""How far each sensor is from its target, which tells a scout or a person where to look."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol, get_args

from colony.plan.models import Model
from colony.text import join_first, one_line, plural

Standing = Literal["absent", "behind", "at", "ahead"]


class Measure(Protocol):
    """One sensor on one commit, as the journal has it."""

    name: str
    weight: float
    passed: int
    failed: int
    skipped: int
    score: float
    value: float | None
    target: float | None
    red: list[str]
    flaky: list[str]

    @property
    def kind(self) -> str: ...
    @property
    def result(self) -> str: ...
    @property
    def direction(self) -> str: ...


class Gap(Model):
    sensor: str
    standing: Standing
    size: float = 0
    """The shortfall as a share of the target, times the sensor's weight. Negative if ahead."""
    detail: str

    def text(self) -> str:
        return one_line(f"{self.sensor}: {self.standing}. {self.detail}", 300)


def rank(measures: Sequence[Measure], configured: Iterable[str] = ()) -> list[Gap]:
    """The worst first."""
    gaps = [_gap(measure) for measure in measures]
    unmeasured = set(configured) - {measure.name for measure in measures}
    gaps += [Gap(sensor=name, standing="absent", detail="It has not run.") for name in unmeasured]
    if not gaps:
        gaps.append(Gap(sensor="tests", standing="absent", detail="No sensor has run here."))
    return sorted(gaps, key=lambda g: (get_args(Standing).index(g.standing), -g.size, g.sensor))


def _gap(sensor: Measure) -> Gap:
    if sensor.result == "could-not-run" or (sensor.kind == "number" and sensor.value is None):
        return Gap(sensor=sensor.name, standing="absent", detail="It gave no reading.")
    shortfall, detail = _of_number(sensor) if sensor.kind == "number" else _of_checks(sensor)
    behind = shortfall > 0 or sensor.result == "failed"
    return Gap(
        sensor=sensor.name,
        standing="behind" if behind else "ahead" if shortfall < 0 else "at",
        size=round(shortfall * sensor.weight, 4),
        detail=detail,
    )


def _of_number(sensor: Measure) -> tuple[float, str]:
    value, target = sensor.value or 0, sensor.target
    reads = f"It reads {value:,.10g}, {sensor.direction} is better"
    if target is None:
        return 0, f"{reads}, and it has no target."
    short = target - value if sensor.direction == "higher" else value - target
    share = short / (max(abs(target), abs(value)) or 1)
    return share, f"{reads}, and the target is {target:,.10g}."


def _of_checks(sensor: Measure) -> tuple[float, str]:
    if sensor.kind == "exit":
        return 1 - sensor.score, "It passes." if sensor.score == 1 else "It fails."
    facts = [f"{sensor.passed:,} of {plural(sensor.passed + sensor.failed, 'test')} pass."]
    facts += [f"Failing: {join_first(sensor.red, 3)}."] if sensor.red else []
    facts += [f"Flaky: {join_first(sensor.flaky, 3)}."] if sensor.flaky else []
    facts += [f"{sensor.skipped:,} skipped."] if sensor.skipped else []
    return 1 - sensor.score, " ".join(facts)
