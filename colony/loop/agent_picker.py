"""Which agent takes a turn, and which agents must wait."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from colony.agents.registry import check_name, default_agent, is_built_in
from colony.agents.turn import TurnOutcome
from colony.journal.events import TurnEnded, Waited
from colony.loop.stop import RunResult
from colony.plan.models import Task
from colony.plan.roles import Role
from colony.settings import Limits, RoleSettings, Settings

LONGEST_BACKOFF = 32
BELIEVED_RESETS = 2
"""A limit that outlasts this many stated resets gets a growing wait as well."""
TRIAL_LAUNCHES = 3
TRIAL_SECONDS = 60
"""Further workers start once the model has answered one of those launches, or after this long."""


@dataclass(frozen=True)
class Choice:
    agent: str
    model: str | None = None
    effort: str | None = None


@dataclass
class _Availability:
    until: float = 0
    strikes: int = 0
    down_since: float | None = None
    launches: int = 0
    trial_ends: float = 0


class AgentPicker:
    """Chooses each turn's agent and model, and keeps an agent waiting after a limit or outage."""

    def __init__(self, settings: Settings, asked: str | None) -> None:
        """`asked` is the agent named on the command line."""
        if asked:
            check_name(asked, settings)
        self._settings = settings
        self._agent = asked or settings.roles.implementer.agent or default_agent()
        self._records: defaultdict[str, _Availability] = defaultdict(_Availability)

    def agents(self, roles: Sequence[Role]) -> list[str]:
        """Every agent that these roles may come to use."""
        names = [self._usual(role, None).agent for role in roles]
        escalation = self._settings.escalation
        if Role.IMPLEMENTER in roles and escalation and escalation.agent:
            names.append(escalation.agent)
        return list(dict.fromkeys([*names, *filter(None, map(self._fallback, names))]))

    def choose(self, role: str, task: Task | None, now: float) -> Choice | None:
        """The agent and model for a turn; None while the agent and its fallback must both wait."""
        choice = self._usual(role, task)
        if self._records[choice.agent].until > now and (fallback := self._fallback(choice.agent)):
            choice = Choice(fallback)
        record = self._records[choice.agent]
        on_trial = record.launches >= TRIAL_LAUNCHES and now < record.trial_ends
        return None if record.until > now or on_trial else choice

    def launched(self, agent: str, now: float) -> None:
        record = self._records[agent]
        if not record.launches and is_built_in(agent):
            record.trial_ends = now + TRIAL_SECONDS
        record.launches += 1

    def answered(self, agent: str) -> None:
        """Notes that the model has answered, so that further workers may start."""
        self._records[agent].trial_ends = 0

    def returns_at(self, role: str, task: Task | None) -> float:
        """When the agent for this turn, or its fallback, can next be used."""
        agent = self._usual(role, task).agent
        return min(self._records[name].until for name in (agent, self._fallback(agent) or agent))

    def waiting(self, now: float) -> str:
        """Which agents are waiting and until when, for people."""
        return ", ".join(
            f"waiting for {agent} until {time.strftime('%H:%M', time.localtime(record.until))}"
            for agent, record in self._records.items()
            if record.until > now
        )

    def record(
        self, agent: str, outcome: TurnOutcome, now: float, *, edited: bool = False
    ) -> Waited | RunResult | None:
        """Takes in the end of a turn, and returns the wait or the end of the run that it causes."""
        record, limits = self._records[agent], self._settings.limits
        record.trial_ends = 0
        if outcome.ending == "fatal":
            return RunResult("failed", f"{agent} cannot run: {outcome.detail}", outcome.fix)
        if record.until > now:  # a turn that was in flight when the wait began
            return None
        if outcome.ending not in ("usage-limit", "outage"):
            record.strikes, record.down_since = 0, None
            return None
        if outcome.ending != "outage":
            record.down_since = None
        elif record.down_since is None or edited:
            record.down_since = now
        elif now - record.down_since >= limits.outage_seconds and not self._covered(agent):
            since = time.strftime("%H:%M", time.localtime(record.down_since))
            reason = f"{agent} has been unreachable since {since}: {outcome.detail}"
            fix = "Check the network and the provider. If both are well, split the last task tried."
            return RunResult("failed", reason, fix)
        stated, backoff = outcome.resets_at or 0, now + _backoff(limits, record.strikes)
        believed = stated > now and record.strikes < BELIEVED_RESETS
        record.until = stated if believed else max(stated, backoff)
        record.strikes += 1
        record.launches = 0
        return Waited(agent=agent, until=record.until, reason=outcome.detail)

    def _covered(self, agent: str) -> bool:
        fallback = self._fallback(agent)
        return fallback is not None and self._records[fallback].down_since is None

    def _usual(self, role: str, task: Task | None) -> Choice:
        roles = self._settings.roles
        own: RoleSettings = getattr(roles, role)
        if role == Role.IMPLEMENTER and own.agent not in (None, self._agent):
            own = (
                RoleSettings()
            )  # the command line wins, and the other agent's model means nothing here
        choice = Choice(own.agent or self._agent, own.model, own.effort)
        stronger = self._settings.escalation
        if role != Role.IMPLEMENTER or not (stronger and task and task.attempts >= stronger.after):
            return choice
        if stronger.agent not in (None, choice.agent):
            choice = Choice(stronger.agent or choice.agent)
        return Choice(
            choice.agent, stronger.model or choice.model, stronger.effort or choice.effort
        )

    def _fallback(self, agent: str) -> str | None:
        table = self._settings.agents.get(agent)
        return table.fallback if table else None


def _backoff(limits: Limits, strikes: int) -> float:
    return float(limits.backoff_seconds * min(2**strikes, LONGEST_BACKOFF))


RETRIES = 2
"""Tries in a row that the same work gets before other work goes first."""
PROOFS = 3
"""How often it must fail after other work has succeeded, before the fault is taken for its own."""


@dataclass
class _Streak:
    failures: int = 0
    proofs: int = 0
    successes: int = 0
    """How many turns its agent had finished when it last failed."""


class Outages:
    """Tells a provider that is down from one piece of work that it always fails on."""

    def __init__(self) -> None:
        self._streaks: dict[tuple[str, str, str | None], _Streak] = {}
        self._successes: Counter[str] = Counter()

    def is_task_specific_outage(self, turn: TurnEnded) -> bool:
        """Takes in a turn's end, and says whether it was an outage of that work's own making."""
        key = (turn.agent, turn.role, turn.task)
        if turn.ending == "finished":
            self._successes[turn.agent] += 1
            self._streaks.pop(key, None)
        if turn.ending not in ("outage", "usage-limit"):
            return False
        successes = self._successes[turn.agent]
        streak = self._streaks.setdefault(key, _Streak(successes=successes))
        proof = turn.ending == "outage" and not turn.edited and successes > streak.successes
        streak.failures += 1
        streak.proofs += proof
        streak.successes = successes
        return proof and streak.proofs >= PROOFS

    def should_skip(self, agent: str, role: str, task: str | None) -> bool:
        """Whether other work should go first, because this work keeps meeting an outage."""
        streak = self._streaks.get((agent, role, task), _Streak())
        return streak.failures >= RETRIES and streak.successes == self._successes[agent]
