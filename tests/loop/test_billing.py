"""The default cap, quota windows and login errors, with no clock and no process."""

from itertools import count

import pytest

from colony.agents.adapter import CREDIT_FIX, Login
from colony.agents.turn import TurnOutcome
from colony.errors import ColonyError
from colony.journal.events import Quota, TurnEnded, Usage
from colony.loop.agent_picker import AgentPicker, Choice
from colony.loop.billing import Billing
from colony.loop.budget import Budget
from colony.project.options import Options
from colony.settings import Settings

KEY, PLAN = Login("a key", billed=True), Login("a subscription", billed=False)
OVERAGE = {"limits": {"paid_overage": True}}
SCRIPT = {"agents": {"script": {"command": ["true"]}}}
iterations = count(1)


def billing(logins, settings=SCRIPT, **options):
    return Billing(Options(**options), Settings.model_validate(settings), lambda: logins)


def start(bills, agent, free_slots=1):
    return bills.lend(next(iterations), agent, free_slots)


def spend(bills, agent, ending="finished", **usage):
    """Returns the share that the turn was given."""
    who = {"iteration": next(iterations), "role": "implementer", "slot": 0, "agent": agent}
    share = bills.lend(who["iteration"], agent, 1)
    bills.on_event(TurnEnded(**who, ending=ending, usage=Usage(**usage)))
    return share


def next_share(bills):
    return spend(bills, "claude", "outage")


def picker(max_quota=None, **settings):
    return AgentPicker(Settings.model_validate(settings), "codex", max_quota)


def test_dollars_and_unpriced_tokens_share_one_cap():
    bills = billing({"claude": [KEY], "codex": [KEY]})
    assert "$50 (counting $2 for a million tokens of codex)" in bills.statement()
    spend(bills, "claude", cost=30, input_tokens=10**9, billed=True)
    spend(bills, "codex", input_tokens=9_000_000, billed=True)
    assert bills.affords("codex")

    spend(bills, "codex", input_tokens=1_000_000, billed=True)
    assert bills.exhausted("claude") and bills.exhausted("codex")
    assert "`colony build --max-tokens 50000000`" in bills.reached().fix


def test_billed_turns_in_flight_cannot_pass_it_together():
    bills = billing({"claude": [PLAN], "codex": [KEY]}, workers=5)
    start(bills, "claude")
    shares = [start(bills, "codex", free_slots) for free_slots in (4, 3, 2, 1)]
    assert shares == [12.5] * 4
    assert not bills.affords("codex") and bills.affords("claude")


def test_a_subscription_uses_none_of_it_and_paid_overage_does():
    assert billing({"claude": [PLAN]}).statement() == ""
    bills = billing({"claude": [PLAN]}, OVERAGE)
    assert "Turns on paid overage stop at $50; --max-cost" in bills.statement()
    spend(bills, "claude", cost=900, estimated=True, billed=False)
    spend(bills, "claude", "lost")
    assert next_share(bills) == 50

    spend(bills, "claude", cost=100, input_tokens=10, tokens_before_overage=6, billed=True)
    assert next_share(bills) == 10
    spend(bills, "claude", "budget", cost=10, billed=True)
    assert bills.exhausted("claude")


def test_overage_that_was_refused_does_not_make_a_subscription_billed():
    bills = billing({"claude": [PLAN], "codex": [KEY]})
    spend(bills, "claude", cost=1, input_tokens=9, billed=True)
    spend(bills, "codex", input_tokens=24_500_000, billed=True)
    assert bills.exhausted("codex") and bills.affords("claude")


def test_a_billed_turn_that_was_lost_counts_as_a_usual_one():
    bills = billing({"claude": [KEY]})
    spend(bills, "claude", cost=25, billed=True)
    spend(bills, "claude", "outage", billed=True)
    assert bills.affords("claude")
    spend(bills, "claude", "lost")
    assert bills.exhausted("claude")


def test_a_worker_that_joins_with_a_key_is_announced_and_capped():
    logins = {"claude": [PLAN]}
    bills = billing(logins)
    logins["claude"] = [PLAN, KEY]
    assert bills.notices() == ["On another worker, a key pays for claude.", bills.statement()]
    assert "stop at $50" in bills.statement() and bills.notices() == []
    assert bills.payers() == {"claude": "a subscription or a key"}


@pytest.mark.parametrize("cap", [{"max_cost": 500}, {"max_tokens": 10**9}])
def test_either_option_replaces_it(cap):
    bills = billing({"claude": [KEY]}, **cap)
    spend(bills, "claude", cost=400, billed=True)
    assert bills.affords("claude") and "$50;" not in bills.statement()


def test_a_cap_can_be_raised_beside_an_agent_that_reports_nothing():
    bills = billing({"claude": [KEY], "script": [None]}, max_cost=100)
    bills.check_caps()
    assert "No cap counts script" in bills.statement()

    both = {"claude": [KEY], "codex": [KEY]}
    billing(both, max_cost=100, max_tokens=10**8).check_caps()
    for logins in (both, {"claude": [PLAN], "script": [None]}):
        with pytest.raises(ColonyError, match="does not report its cost"):
            billing(logins, max_cost=100).check_caps()


def test_a_fallback_that_cannot_be_paid_for_leaves_the_run_to_wait():
    agents = picker(agents={"codex": {"fallback": "claude"}})
    agents.affords = lambda agent: agent != "claude"
    agents.record("codex", TurnOutcome(ending="usage-limit", resets_at=500), now=1)
    assert agents.choose("implementer", None, 499) is None
    assert agents.returns_at("implementer", None) == 500


@pytest.mark.parametrize(
    ("max_quota", "settings", "quota", "until"),
    [
        (0.8, {}, Quota(used=0.85, minutes=300, resets_at=600), 600),
        (0.8, {}, Quota(used=0.85, minutes=300), 10 + 300 * 60),
        (0.8, {}, Quota(used=0.79, minutes=300, resets_at=600), None),
        (0.8, {}, Quota(used=0.85, minutes=300, resets_at=9), None),
        (0.8, {}, Quota(used=0.85, minutes=10080, resets_at=600), None),
        (None, {}, Quota(used=1, minutes=300, resets_at=600), 600),
        (None, OVERAGE, Quota(used=1, minutes=300, resets_at=600), None),
    ],
)
def test_a_short_window_at_its_cap_is_slept_through(max_quota, settings, quota, until):
    agents = picker(max_quota, **settings)
    wait = agents.record("codex", TurnOutcome(ending="finished", quotas=[quota]), now=10)
    assert (wait and wait.until) == until
    assert agents.choose("implementer", None, 11) == (None if until else Choice("codex"))


def test_only_a_weekly_window_ends_the_run_and_not_by_default_with_paid_overage():
    def ends(minutes, settings, **options):
        budget = Budget(Options(**options), Settings.model_validate(settings), now=0)
        turn = TurnEnded(iteration=1, role="implementer", slot=0, agent="codex", ending="finished")
        budget.record(turn, [Quota(used=1, minutes=minutes)])
        return budget.spent(0) is not None

    assert not ends(300, {}, max_quota=0.8) and not ends(10080, OVERAGE)
    assert ends(10080, {}) and ends(10080, OVERAGE, max_quota=0.8)


def test_a_login_that_has_worked_is_tried_again_but_not_for_ever():
    agents, refused = picker(), TurnOutcome(ending="fatal", detail="403", fix="Log in.")
    assert picker().record("codex", refused, 1).outcome == "failed"
    agents.answered("codex")
    assert agents.record("codex", TurnOutcome(ending="fatal", fix=CREDIT_FIX), 1).fix == CREDIT_FIX

    now, waits = 1, []
    while hasattr(wait := agents.record("codex", refused, now), "until"):
        assert agents.record("codex", refused, now + 1) is None  # another worker's turn
        waits.append(wait.until - now)
        now = wait.until
    assert waits == [30, 60, 120, 240, 480]
    assert (wait.outcome, wait.fix) == ("failed", "Log in.")

    agents.record("codex", TurnOutcome(ending="finished"), now)
    assert agents.record("codex", refused, now).until == now + 30
