"""Which agent takes a turn, and which agents must wait."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from colony.agents.registry import adapter, check_agent, check_name, is_built_in
from colony.agents.turn import TurnOutcome
from colony.errors import ColonyError
from colony.jobs.backoff import LOGIN_WAITS, backoff, may_pass
from colony.journal.events import UNCOUNTED, Quota, TurnEnded, Waited
from colony.loop.stop import RunResult
from colony.plan.models import Task
from colony.plan.roles import Role
from colony.sandbox.sandbox import Sandbox
from colony.settings import AGENT_CLIS, RoleSettings, Settings

BELIEVED_RESETS = 2
"""A limit that outlasts this many stated resets gets a growing wait as well."""
TRIAL_LAUNCHES = 3
"""How many turns of an agent may start before its model has answered any."""
TRIAL_SECONDS = 60
"""Further workers start once the model has answered one of those launches, or after this long."""


def main_agent(asked: str | None, sandbox: Sandbox) -> str:
    """Returns the agent of the roles that name none.

    That is the one `asked` for on the command line, or the implementer's, or the first CLI that is
    installed and logged in. Failing that it is one whose own check will say what is missing.
    """
    settings, installed = sandbox.settings, []
    if named := asked or settings.roles.implementer.agent:
        check_name(named, settings)
        return named
    for name in AGENT_CLIS:
        with suppress(ColonyError):
            cli = adapter(name, settings)
            cli.executable(sandbox)
            installed.append(name)
            cli.login(sandbox)
            return name
    return next(iter(installed or AGENT_CLIS))


def why_not_both_clis(sandbox: Sandbox) -> str:
    """Returns a warning if `other_cli` is set and one of the CLIs cannot run on this machine."""
    for name in AGENT_CLIS if sandbox.settings.roles.reviewer.other_cli else ():
        try:
            check_agent(name, sandbox)
            adapter(name, sandbox.settings).login(sandbox)
        except ColonyError as error:
            return f"roles.reviewer.other_cli has no effect. {error.cause} {error.fix}".strip()
    return ""


@dataclass(frozen=True)
class Choice:
    """The agent, model and effort for one turn."""

    agent: str
    model: str | None = None
    effort: str | None = None


@dataclass
class _Availability:
    """Until when one agent must wait and why, with the counts that set its next wait."""

    until: float = 0
    cause: str = ""
    strikes: int = 0
    down_since: float | None = None
    launches: int = 0
    trial_ends: float = 0
    refusals: int = 0


class AgentPicker:
    """Chooses each turn's agent and model, and keeps an agent waiting after a limit or outage."""

    def __init__(self, settings: Settings, agent: str, max_quota: float | None = None) -> None:
        """Sets up the picker. `agent` takes the roles that name none."""
        self._settings, self._agent, self._max_quota = settings, agent, max_quota
        self.affords: Callable[[str], bool] = lambda agent: True
        """Whether the money allows this agent another turn now."""
        self.other_cli_reviews = settings.roles.reviewer.other_cli
        """Whether a review goes to the CLI that did not write the code."""
        self._answered: list[str] = []
        self._records: defaultdict[str, _Availability] = defaultdict(_Availability)

    def agents(self, roles: Sequence[Role]) -> list[str]:
        """Returns every agent that these roles may come to use."""
        names = [self._usual(role, None).agent for role in roles]
        escalation = self._settings.escalation
        if Role.IMPLEMENTER in roles and escalation and escalation.agent:
            names.append(escalation.agent)
        if Role.REVIEWER in roles and self.other_cli_reviews:
            names += AGENT_CLIS
        return list(dict.fromkeys([*names, *filter(None, map(self._fallback, names))]))

    def choose(self, role: str, task: Task | None, now: float, author: str = "") -> Choice | None:
        """Returns the agent and model for a turn; None while it and its fallback must wait.

        `author` is the agent whose work a reviewer is given.
        """
        choice = self._preferred(role, task, now, author)
        return None if self._obstacle(choice.agent, now) else choice

    def obstacle(self, role: str, task: Task | None, now: float, author: str = "") -> str:
        """Returns what a turn must wait for when `choose` has no agent for it."""
        return self._obstacle(self._preferred(role, task, now, author).agent, now)

    def _preferred(self, role: str, task: Task | None, now: float, author: str) -> Choice:
        choice = self._usual(role, task)
        if role == Role.REVIEWER and self.other_cli_reviews and choice.agent == author:
            choice = self._other_cli(author, now) or choice
        if role == Role.IMPLEMENTER and task and len(task.approaches) % 2:
            # Every other approach of a fan-out goes to the agent from before the escalation.
            first = self.choose(role, None, now)
            if first and first.agent != choice.agent:
                return first
        if self._records[choice.agent].until > now and (fallback := self._fallback(choice.agent)):
            choice = Choice(fallback)
        return choice

    def _obstacle(self, agent: str, now: float) -> str:
        record = self._records[agent]
        if record.until > now:
            until = time.strftime("%H:%M", time.localtime(record.until))
            return f"{agent} until {until}, after {record.cause}"
        if record.launches >= TRIAL_LAUNCHES and now < record.trial_ends:
            return f"a first answer from {agent}"
        return "" if self.affords(agent) else f"room under the cap on what {agent} may bill"

    def launched(self, agent: str, now: float) -> None:
        """Counts a launch, towards the limit on those before the model's first answer."""
        record = self._records[agent]
        if not record.launches and is_built_in(agent):
            record.trial_ends = now + TRIAL_SECONDS
        record.launches += 1

    def answered(self, agent: str) -> None:
        """Notes that the model has answered, so that further workers may start."""
        self._records[agent].trial_ends = 0
        if agent not in self._answered:
            self._answered.append(agent)

    def first_to_answer(self) -> str | None:
        """Returns the first agent whose model has answered in this run, if one has."""
        return next(iter(self._answered), None)

    def returns_at(self, role: str, task: Task | None) -> float:
        """Returns when the turn's agent, or an affordable fallback, can next be used."""
        agent = self.usual_agent(role, task)
        fallback = self._fallback(agent)
        names = [agent, fallback] if fallback and self.affords(fallback) else [agent]
        return min(self._records[name].until for name in names)

    def usual_agent(self, role: str, task: Task | None) -> str:
        """Returns the agent that takes this turn when none has to wait."""
        return self._usual(role, task).agent

    def waiting(self, now: float) -> str:
        """Returns which agents are waiting and until when, for people."""
        return ", ".join(
            f"waiting for {agent} until {time.strftime('%H:%M', time.localtime(record.until))}"
            for agent, record in self._records.items()
            if record.until > now
        )

    def record(
        self, agent: str, outcome: TurnOutcome, now: float, *, edited: bool = False
    ) -> Waited | RunResult | None:
        """Records the end of a turn, and returns the wait or the run's end that it causes."""
        record = self._records[agent]
        record.trial_ends = 0
        if outcome.ending == "finished" or outcome.usage.output_tokens:
            self.answered(agent)
        if outcome.ending == "fatal":
            return self._after_fatal(agent, outcome, now)
        if outcome.ending not in UNCOUNTED:
            record.refusals = 0
        if record.until <= now:  # else the turn was in flight when the wait began
            if outcome.ending in ("usage-limit", "outage"):
                return self._after_failure(agent, outcome, now, edited)
            record.strikes, record.down_since = 0, None
        return self._after_full_window(agent, outcome.quotas, now)

    def _after_fatal(
        self, agent: str, outcome: TurnOutcome, now: float
    ) -> Waited | RunResult | None:
        """Ends the run, or waits if this login has already worked and the fault may pass."""
        record = self._records[agent]
        retry = agent in self._answered and may_pass(outcome)
        if retry and record.until > now:
            return None
        if not retry or record.refusals >= LOGIN_WAITS:
            return RunResult("failed", f"{agent} cannot run: {outcome.detail}", outcome.fix)
        until = now + backoff(self._settings.limits, record.refusals)
        record.refusals += 1
        return self._wait(agent, until, outcome.detail, "a refused login")

    def _after_full_window(self, agent: str, quotas: list[Quota], now: float) -> Waited | None:
        """Keeps the agent waiting until each short window that is at its cap has reset."""
        cap = self._max_quota or (None if self._settings.limits.paid_overage else 1)
        # A window of no known length may be one that limits nothing, such as that of overage.
        short = [q for q in quotas if not q.weekly and (q.minutes or self._max_quota)]
        resets = {
            quota.resets_at or now + 60 * (quota.minutes or 60): quota.used
            for quota in short
            if cap and quota.used >= cap
        }
        until = max(resets, default=0)
        if until <= max(now, self._records[agent].until):
            return None
        reason = f"It has used {resets[until]:.0%} of a short window of its quota"
        return self._wait(agent, until, f"{reason} (limit {cap:.0%}).", "a usage limit")

    def _after_failure(
        self, agent: str, outcome: TurnOutcome, now: float, edited: bool
    ) -> Waited | RunResult:
        """Keeps the agent waiting after a usage limit or an outage, or ends a long outage."""
        record, limits = self._records[agent], self._settings.limits
        if outcome.ending != "outage":
            record.down_since = None
        elif record.down_since is None or edited:
            record.down_since = now
        elif now - record.down_since >= limits.outage_seconds and not self._covered(agent):
            since = time.strftime("%H:%M", time.localtime(record.down_since))
            reason = f"{agent} has been unreachable since {since}: {outcome.detail}"
            fix = "Check the network and the provider. If both are well, split the last task tried."
            return RunResult("failed", reason, fix)
        stated = outcome.resets_at or 0
        later = now + backoff(limits, record.strikes)
        believed = stated > now and record.strikes < BELIEVED_RESETS
        record.strikes += 1
        cause = "an outage" if outcome.ending == "outage" else "a usage limit"
        wait = self._wait(agent, stated if believed else max(stated, later), outcome.detail, cause)
        return self._after_full_window(agent, outcome.quotas, now) or wait

    def _wait(self, agent: str, until: float, reason: str, cause: str) -> Waited:
        record = self._records[agent]
        record.until, record.launches, record.cause = until, 0, cause
        return Waited(agent=agent, until=until, reason=reason)

    def _covered(self, agent: str) -> bool:
        """Returns whether the agent has a fallback that is not down too."""
        fallback = self._fallback(agent)
        return fallback is not None and self._records[fallback].down_since is None

    def _usual(self, role: str, task: Task | None) -> Choice:
        """Returns the choice that the settings give, after any escalation and ignoring waits."""
        roles = self._settings.roles
        own: RoleSettings = getattr(roles, role)
        if role == Role.IMPLEMENTER and own.agent not in (None, self._agent):
            # The command line's agent wins, and the configured agent's model does not apply to it.
            own = RoleSettings()
        choice = Choice(own.agent or self._agent, own.model, own.effort)
        stronger = self._settings.escalation
        if role != Role.IMPLEMENTER or not (stronger and task and task.attempts >= stronger.after):
            return choice
        if stronger.agent not in (None, choice.agent):
            choice = Choice(stronger.agent or choice.agent)
        return Choice(
            choice.agent, stronger.model or choice.model, stronger.effort or choice.effort
        )

    def _other_cli(self, author: str, now: float) -> Choice | None:
        """Returns the CLI that is not the author, unless a review would have to wait for it."""
        others = (name for name in AGENT_CLIS if name != author and author in AGENT_CLIS)
        free = (name for name in others if self._records[name].until <= now and self.affords(name))
        return next(map(Choice, free), None)

    def _fallback(self, agent: str) -> str | None:
        table = self._settings.agents.get(agent)
        return table.fallback if table else None


RETRIES = 2
"""Tries in a row that the same work gets before other work goes first."""
PROOFS = 3
"""How often work must fail after other work has succeeded, before it is blamed itself."""


@dataclass
class _Streak:
    failures: int = 0
    proofs: int = 0
    successes: int = 0
    """How many turns its agent had finished when it last failed."""
    failed_at: float = 0


class Outages:
    """Tells a provider that is down from one piece of work that it always fails on."""

    def __init__(self) -> None:
        self._streaks: dict[tuple[str, str, str | None], _Streak] = {}
        self._successes: Counter[str] = Counter()

    def is_task_specific_outage(self, turn: TurnEnded) -> bool:
        """Records a turn's end, and returns whether its outage was caused by that work."""
        key = (turn.agent, turn.role, turn.task)
        if turn.ending == "finished":
            self._successes[turn.agent] += 1
            self._streaks.pop(key, None)
        if turn.ending not in ("outage", "usage-limit"):
            return False
        successes = self._successes[turn.agent]
        streak = self._streaks.setdefault(key, _Streak(successes=successes))
        if turn.at - turn.seconds < streak.failed_at:  # Turns side by side have met one outage.
            return False
        proof = turn.ending == "outage" and not turn.edited and successes > streak.successes
        streak.failures += 1
        streak.proofs += proof
        streak.successes, streak.failed_at = successes, turn.at
        return proof and streak.proofs >= PROOFS

    def should_skip(self, agent: str, role: str, task: str | None) -> bool:
        """Returns whether other work should go first, because this work keeps meeting an outage."""
        streak = self._streaks.get((agent, role, task), _Streak())
        return streak.failures >= RETRIES and streak.successes == self._successes[agent]
