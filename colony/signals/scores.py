"""Scores how well signals are turning into work, in four ways, each from 0 to 25."""

from collections.abc import Callable
from math import exp

from colony.plan.areas import tidy, zone
from colony.plan.models import PROBLEMS, Model, Plan, Signal
from colony.signals.signals import confirmed, live, strength

MIN_SIGNALS = 5
"""Fewer signals than this give no number."""
LOW = 12.5
"""A score below this comes with advice."""
LINK_SCALE = 1.0
"""The links per item that score 63%. A task has about one dependency, a signal a link or two."""

ADVICE = {
    "trail": "Signals fade faster than they are renewed. If work goes on, review more often "
    "(--review-every); `colony triage` lists those worth accepting.",
    "connectivity": "Tasks and signals stand alone, so prompts get few lessons that fit. Give "
    "them paths (--path) and dependencies (--after).",
    "reinforcement": "Few signals find a second source: they are noise, or nobody looks twice. "
    "Accept or dismiss them with `colony triage`.",
    "unanimity": "Nearly everything is confirmed, which suggests echoes rather than independent "
    "looks. Give the reviewer another agent or model ([roles.reviewer]).",
    "emergence": "Signals seldom connect zones or lead to landed work. Look for pauses and "
    "suppressed proposals in `colony triage`, or run `colony build --evolve`.",
}


class Score(Model):
    """One score of `colony plan health`, with a note that explains it."""

    score: float | None = None
    """None with too little data."""
    measure: float | None = None
    """What the score is computed from."""
    note: str

    def text(self) -> str:
        return self.note if self.score is None else f"{self.score:.1f}. {self.note}"


def scores(plan: Plan) -> dict[str, Score]:
    """Returns the plan's four scores by name."""
    signals = live(plan)
    problems = [signal for signal in signals if signal.kind in PROBLEMS]
    zones = {task.id: {zone(tidy(p)) for p in (*task.paths, *task.touched)} for task in plan.tasks}
    zones |= {signal.id: {zone(signal.path)} if signal.path else set() for signal in signals}
    links = [(one, other) for one, other in _links(plan, signals) if other in zones]
    placed = [(zones[one], zones[other]) for one, other in links if zones[one] and zones[other]]
    across = sum(one.isdisjoint(other) for one, other in placed) / max(len(placed), 1)
    landed = sum(len(t.signals) for t in plan.tasks if t.done and t.done.by == "landing")
    landed_share = landed / max(plan.metadata.problems_reported, len(problems), landed, 1)

    mean = sum(strength(plan, signal) for signal in signals) / max(len(signals), 1)
    share = sum(map(confirmed, problems)) / max(len(problems), 1)
    return {
        "trail": _score(trail, mean, len(signals), "The mean strength is {:.2f}."),
        "connectivity": _score(
            connectivity, len(links) / max(len(zones), 1), len(signals), "{:.2f} links per item."
        ),
        "reinforcement": _score(reinforcement, share, len(problems), "{:.0%} are confirmed."),
        "emergence": _score(
            emergence,
            (across + landed_share) / 2,
            len(problems),
            f"{across:.0%} of links cross zones, "
            f"and {landed_share:.0%} of signals led to landed work.",
        ),
    }


def _links(plan: Plan, signals: list[Signal]) -> set[tuple[str, str]]:
    links = {(task.id, id) for task in plan.tasks for id in task.depends_on}
    links |= {(task.id, task.split_from) for task in plan.tasks if task.split_from}
    return links | {(s.id, id) for s in signals for id in (*s.links, s.task) if id}


def _score(formula: Callable[[float], float], measure: float, signals: int, fact: str) -> Score:
    """Returns the score of a measure, with `fact` as its note, and advice if it is low."""
    if signals < MIN_SIGNALS:
        return Score(note=f"Too little data: it needs {MIN_SIGNALS} signals, and has {signals}.")
    score = formula(measure)
    name = "unanimity" if formula is reinforcement and measure > 0.8 else formula.__name__
    note = fact.format(measure) + (f" {ADVICE[name]}" if score < LOW else "")
    return Score(score=round(score, 2), measure=round(measure, 4), note=note)


def trail(mean_strength: float) -> float:
    """Scores how well signals are renewed before they fade."""
    return 25 / (1 + exp(-4 * (mean_strength - 0.5)))


def connectivity(links_per_item: float) -> float:
    """Scores how well tasks and signals are linked to each other."""
    return 25 * (1 - exp(-links_per_item / LINK_SCALE))


def reinforcement(share: float) -> float:
    """Scores the share of problems that are confirmed. 80% is best, as more suggests echoes."""
    return 25 * exp(-((share - 0.8) ** 2) / (0.08 if share <= 0.8 else 0.02))


def emergence(share: float) -> float:
    """Scores how often signals connect zones and lead to landed work."""
    return 25 * (1 - exp(-share / 0.3))
