"""Nothing completes unread, and no turn goes to a review with nothing to read."""

import json
from collections import Counter

import pytest

from colony.agents.turn import TurnOutcome
from colony.errors import ColonyError
from colony.jobs.handover import SETUP
from colony.journal.events import Decided, Judged, TurnEnded, TurnStarted
from colony.journal.store import Journal
from colony.loop import reviews
from colony.loop.agent_picker import AgentPicker, Choice
from colony.loop.gate_effects import apply_decision
from colony.loop.prompts import Prompts
from colony.loop.review_prompt import review_section
from colony.loop.role_notes import role_notes
from colony.loop.schedule import SchedulerInput, closing_turn, next_turn
from colony.loop.turn_effects import BeginTurn, apply_verdict, end_turn, verdict_events
from colony.loop.unread import ListOldLandings, record_landing
from colony.operations.verdicts import GiveVerdict
from colony.plan.models import (
    SELF,
    Actor,
    Approval,
    Change,
    Hold,
    Noticing,
    Plan,
    Promise,
    Sighting,
    Signal,
    Task,
    Unread,
)
from colony.plan.summary import agent_summary
from colony.project.goal import Goal
from colony.project.options import Options
from colony.settings import Limits, Sensor, Settings
from colony.signals.lessons import MEMORY
from tests.support.clis import cli_environment
from tests.support.colonies import Colony
from tests.support.model import Model, say, shell
from tests.support.simulation import Simulation, World

HOLDS = [Hold(kind="test-gone", subject="test_a")]


def plan_of(count, *, chain=False):
    ids = [f"T-{n:03}" for n in range(1, count + 1)]
    tasks = [Task(id=id, title=id, depends_on=ids[:n][-1:] * chain) for n, id in enumerate(ids)]
    return Plan(tasks=tasks)


def night(plan, lines, world=World, **options):
    """Returns the simulation, its result and how many turns each role took. A turn takes 1."""
    run = Simulation(plan, Options(**options), world())
    run.world.lines = lines
    result = run.run()
    return run, result, Counter(entry.role for entry in plan.metadata.iteration_log)


def change(number, **fields):
    who = {"iteration": number, "role": "implementer", "task": f"T-{number:03}"}
    return Change(**who | {"title": "t", "commit": f"work-{number}"} | fields)


def landing(number, lines=50, **fields):
    commits = {"commit": f"c{number}", "parent": f"c{number - 1}"}
    return Decided(change=change(number, **fields), result="landed", to_read=lines, **commits)


# When


def test_24_small_tasks_on_eight_workers_are_all_read_with_no_wait():
    run, result, roles = night(plan_of(24), lines=8, workers=8)

    assert result.outcome == "complete" and not run.plan.unread
    assert roles == {"implementer": 24, "reviewer": 2, "validator": 1}
    assert run.now == 4, "three rounds of tasks, then the reviews beside the validator"


@pytest.mark.parametrize(("lines", "reviewers"), [(0, 0), (1, 0), (10, 1), (200, 2)])
def test_reviews_go_by_how_much_there_is_to_read(lines, reviewers):
    run, _, roles = night(plan_of(5), lines)

    assert roles == Counter(implementer=5, reviewer=reviewers, validator=1)
    assert not run.plan.unread


def test_an_idle_worker_reviews_and_simplifies_and_nothing_waits_for_it():
    run, _, roles = night(plan_of(8, chain=True), lines=125, workers=3)

    assert roles == {"implementer": 8, "reviewer": 4, "simplifier": 1, "validator": 1}
    assert run.now == 9


def test_a_given_interval_keeps_its_meaning():
    run, _, _ = night(plan_of(5), lines=500, review_every=3, simplify_every=0)
    log = "".join(entry.role[0] for entry in run.plan.metadata.iteration_log)
    assert log.startswith("iiriiri") and log.endswith("rv") and not run.plan.unread

    run, result, roles = night(plan_of(5), lines=500, review_every=0, simplify_every=0)
    assert roles == {"implementer": 5, "validator": 1}
    assert result.outcome == "complete" and len(run.plan.unread) == 5


def test_a_reviewer_that_keeps_crashing_does_not_hang_the_run():
    class Crashes(World):
        def act(self, plan, turn):
            return {"ending": "crashed"} if turn.role == "reviewer" else super().act(plan, turn)

    run, result, roles = night(plan_of(3), lines=30, world=Crashes, workers=4)

    assert result.outcome == "complete" and "Nobody read 3 landings" in result.reason
    assert roles["reviewer"] == reviews.MISSES and len(run.plan.unread) == 3


@pytest.mark.parametrize(("beyond_tests", "after"), [(0, []), (2, ["reviewer"])])
def test_a_validators_change_is_reviewed_only_if_it_goes_beyond_tests(beyond_tests, after):
    class Writes(World):
        def act(self, plan, turn):
            return super().act(plan, turn) | {"files": ["a.py"], "edited": True}

        def judge(self, plan, changes):
            return 0, [{"result": "landed", "to_read": 0 if changes[0].task else beyond_tests}]

    run, result, _ = night(plan_of(1), lines=0, world=Writes)

    roles = [entry.role for entry in run.plan.metadata.iteration_log]
    assert roles == ["implementer", "validator", *after]
    assert result.outcome == "complete" and not run.plan.unread


# What


def test_the_least_proven_is_read_first_and_its_reader_is_told_why():
    plan = Plan(tasks=[Task(id="T-009", title="t", status="done")])
    approval = Approval(iteration=7, role="reviewer")
    for decided in (
        landing(1, noticing=Noticing(noticed=["a.py::f"])),
        landing(2, noticing=Noticing(noticed=["a.py::f"], unnoticed=["a.py::g"])),
        landing(3, noticing=Noticing(other_languages=[".rb"])),
        landing(4),
        landing(5, lines=0, kind="revert", commit="c4", task="T-004"),
        landing(6, approval=approval),
        landing(7, lines=0, kind="revert", commit="c6", task="T-006"),
        landing(8, approval=approval, approved_earlier=True),
        landing(9, approval=approval).model_copy(update={"kept_both": ["NEWS"]}),
    ):
        record_landing(plan, decided)
    turn = next_turn(plan, SchedulerInput()).turn(9, "tip")

    assert review_section(plan, turn).splitlines()[1:] == [
        "- c3 T-003: No test was seen to notice it.",
        "- c2 T-002: No test notices a.py::g.",
        "- c9 T-009: Colony's merge kept both sides' insertions in NEWS.",
        "- c1 T-001",
        "- c7 T-006: It only reverts c6.",
        "- c8 T-008",
    ]


def test_a_very_large_landing_fits_a_review_and_a_failed_review_is_halved():
    landings = [Unread(commit=f"c{n}", lines=n) for n in (9000, 5000, 3)]
    assert [each.lines for each in reviews.portion(landings, reviews.REVIEW)] == [9000, 3]
    missed = [Unread(commit=f"c{n}", lines=1, misses=1) for n in range(12)]
    assert len(reviews.portion(missed, reviews.REVIEW)) == 6


def test_an_old_plan_lists_what_landed_after_its_last_review():
    plan = plan_of(0)
    plan.cadence.reviewed_tip, plan.cadence.unreviewed = "c2", 1
    old = [landing(n, lines=None).model_copy(update={"added": n}) for n in range(1, 5)]
    record_landing(plan, old[-1])
    ListOldLandings(decisions=old).apply(plan, SELF)

    assert sorted((each.commit, each.lines) for each in plan.unread) == [("c3", 3), ("c4", 4)]
    assert (plan.cadence.reviewed_tip, plan.cadence.unreviewed) == (None, 0)


@pytest.mark.parametrize(
    ("role", "holds"), [("reviewer", 0), ("reviewer", 1), ("reviewer", 9), ("validator", 0)]
)
@pytest.mark.parametrize("remarks", [0, 80, 999])
def test_a_full_assignment_keeps_to_the_prompt_budget(tmp_path, role, holds, remarks):
    long = "Ünïcode and more words. " * 400
    plan = Plan(tasks=[Task(id=f"T-{n:03}", title=long, description=long) for n in range(1, 200)])
    summary = agent_summary(plan)
    for task in plan.tasks:
        task.status = "done"
    losses = [Hold(kind="test-gone", subject=long, detail=long)] * 9
    untested = Noticing(unnoticed=[long])
    plan.queue = [change(n + 1, holds=losses, note=long, noticing=untested) for n in range(holds)]
    lesson = {"kind": "pattern", "text": long[:900], "strength": 1, "at": 0}
    plan.signals = [Signal(id=f"S-{n}", seen_by=[Sighting()], **lesson) for n in range(9)]
    bug = lesson | {"kind": "bug", "path": long, "resembles": "S-9: it", "seen_by": [Sighting()]}
    plan.signals += [Signal(id=f"S-{n}", **bug) for n in range(9, 99)]
    plan.promises = [Promise(index=n, text=long[:remarks]) for n in range(200)]
    plan.unread = [
        Unread(commit=f"{n:x<40}", task="T-100", remarks=long[:remarks]) for n in range(50)
    ]
    facts = SchedulerInput()
    assignment = next_turn(plan, facts) if role == "reviewer" else closing_turn(plan, facts)
    turn, sensors = assignment.turn(99, "tip"), {n: Sensor(command="x" * 90) for n in "abcd"}
    prompt = Prompts(tmp_path).render(plan, turn, assignment.task, Goal(""), sensors=sensors)

    assert turn.role == role and len((prompt + summary).encode()) <= 8000
    with Journal(tmp_path / "state") as journal:
        notes = role_notes(plan, role, Goal(""), journal)
    assert notes and len((prompt + notes + summary).encode()) + SETUP + MEMORY <= 10_000
    assert all(f"- {commit[:10]} T-100" in prompt for commit in turn.reads)
    assert all(f"{each.task}: " in prompt for each in assignment.judges)


# Several holds

REVIEWER = Actor(iteration=4, role="reviewer")


@pytest.fixture
def judging():
    """A plan in which iteration 4 judges three held changes."""
    plan = plan_of(3)
    for task in plan.tasks:
        task.status = "in-progress"
    plan.queue = [change(n, holds=HOLDS) for n in (1, 2, 3)]
    BeginTurn(turn=next_turn(plan, SchedulerInput()).turn(4, "tip")).apply(plan, SELF)
    return plan


def finish(plan, ending="finished"):
    end = TurnEnded(iteration=4, role="reviewer", task="T-001", slot=0, agent="a", ending=ending)
    for judged in verdict_events(plan, end):
        apply_verdict(plan, judged, Limits())
    end_turn(plan, end, Limits())


def test_each_hold_needs_its_own_verdict(judging):
    with pytest.raises(ColonyError, match="T-001, T-002, T-003"):
        GiveVerdict(passed=True, evidence="Fine").apply(judging, REVIEWER)
    GiveVerdict(passed=False, evidence="Keep it", task="T-001").apply(judging, REVIEWER)
    GiveVerdict(passed=True, evidence="Obsolete", task="T-002").apply(judging, REVIEWER)
    finish(judging)

    assert [(each.task, each.held) for each in judging.queue] == [("T-002", False), ("T-003", True)]
    assert [task.attempts for task in judging.tasks] == [1, 0, 0]
    assert "Keep it" in judging.tasks[0].feedback
    assert judging.queue[1].judge_alone


def test_a_crash_voids_the_verdicts_and_each_hold_gets_a_review_of_its_own(judging):
    GiveVerdict(passed=True, evidence="Fine", task="T-002").apply(judging, REVIEWER)
    finish(judging, "crashed")

    assert all(each.held for each in judging.queue)
    assert not any(task.attempts for task in judging.tasks)
    assert [each.task for each in next_turn(judging, SchedulerInput()).judges] == ["T-001"]


def test_a_verdict_does_not_cover_losses_that_were_found_since(judging):
    GiveVerdict(passed=True, evidence="Fine", task="T-002").apply(judging, REVIEWER)
    more = [*HOLDS, Hold(kind="test-gone", subject="test_b")]
    apply_decision(judging, Decided(change=judging.queue[1], result="held", holds=more), Limits())
    finish(judging)

    assert judging.queue[1].held


# Who


def test_the_other_cli_reviews_unless_it_must_wait():
    settings = Settings.model_validate({"roles": {"reviewer": {"other_cli": True, "model": "m"}}})
    picker = AgentPicker(settings, "codex")
    usual = Choice("codex", "m")

    assert picker.choose("reviewer", None, 0, "codex") == Choice("claude")
    assert picker.choose("reviewer", None, 0, "claude") == usual
    assert picker.choose("validator", None, 0, "codex") == Choice("codex")
    picker.record("claude", TurnOutcome(ending="usage-limit", resets_at=100), 0)
    assert picker.choose("reviewer", None, 1, "codex") == usual

    plan = Plan(tasks=[Task(id="T-009", title="t", status="done")])
    plan.unread = [Unread(commit=str(n), lines=50, agent="ab"[n % 2]) for n in range(4)]
    review = next_turn(plan, SchedulerInput(review_by_author=True))
    assert (review.author, [each.commit for each in review.reads]) == ("a", ["0", "2"])


# Whole runs


def test_one_review_runs_and_settles_several_holds(colony):
    for n in (1, 2, 3):
        (colony.path / f"tests/T-00{n}.sh").write_text(f"test {n} = {n}\n")
    colony.git("add", "tests")
    colony.git("commit", "-m", "Three tests")
    colony.tasks("One", "Two", "Three")
    colony.agent("""
        on implementer && first "$COLONY_TASK" && rm "tests/$COLONY_TASK.sh"
        on T-002 && told "Keep that test" && git show HEAD:tests/T-002.sh > tests/T-002.sh
        if on reviewer; then
          colony plan verdict pass "Whichever" && exit 1
          for id in T-001 T-002 T-003; do
            colony plan checkout $id && ls tests/T-* | tr '\\n' ' ' > "$SHARED/$id"
            verdict="pass Obsolete"; [ $id = T-002 ] && verdict='fail "Keep that test"'
            echo "verdict $verdict --task $id" | colony plan batch
          done
        fi
    """)
    colony.build("3", "--workers", "3", code=3)
    colony.build("--workers", "3")

    assert colony.turns()[3:] == ["reviewer", "T-002", "validator"]
    assert (colony.shared / "T-002").read_text().split() == ["tests/T-001.sh", "tests/T-003.sh"]
    assert (colony.shared / "T-003").read_text().split() == ["tests/T-001.sh", "tests/T-002.sh"]
    assert [name for name in colony.files() if name.startswith("tests/T-")] == ["tests/T-002.sh"]
    assert [judged.iteration for judged in colony.events(Judged)] == [4, 4, 4]
    report = json.loads(colony.run("report", "--json"))
    assert (report["approvals"]["total"], report["totals"]["refused"]) == (2, 1)
    assert [each["task"] for each in report["proof"]["unread"]["items"]] == ["T-002"]
    results = json.loads(colony.run("log", "--json"))["iterations"]["items"]
    assert [each["result"] for each in results[:3]] == ["landed", "refused", "landed"]
    assert "refused the held change" in colony.run("explain", "T-002")


def test_the_last_review_runs_beside_the_validator_and_what_it_finds_is_done(colony):
    colony.tasks("Code", "Docs")
    colony.agent("""
        on T-001 && { seq 40 > numbers.cfg; seq 900 > numbers.lock; }
        on T-002 && { echo Hello > NOTES.md; finish; exit; }
        on validator && { touch "$SHARED/validating"; seq 50 | sed 's/^/: /' > tests/goal.sh; }
        on reviewer && { await validating; colony plan create --title "A defect"; }
    """)
    colony.run("build", "--workers", "2")

    started = colony.events(TurnStarted)
    landed = {each.change.task: each for each in colony.events(Decided) if each.result == "landed"}
    assert {task: each.to_read for task, each in landed.items()} == (
        {"T-001": 41, "T-002": 0, "T-003": 1, None: 0}
    )
    assert [(turn.role, set(turn.reads)) for turn in started[2:]] == [
        ("reviewer", {landed["T-001"].commit, landed["T-002"].commit}),
        ("validator", set()),
        ("implementer", set()),
        ("validator", {landed["T-003"].commit}),
    ]
    assert f"- {landed['T-001'].commit[:10]} T-001" in colony.prompt(3)
    assert f"- {landed['T-003'].commit[:10]} T-003" in colony.prompt(6)
    assert not colony.plan().unread


@pytest.mark.real_cli
def test_claude_reviews_what_codex_wrote(tmp_path):
    colony = Colony(tmp_path)
    colony.configure("[roles.reviewer]\nother_cli = true")
    colony.tasks("Count")
    steps = {
        "implementer": "seq 40 > numbers.cfg && colony plan update T-001 --status done",
        "reviewer": 'colony plan comment T-001 "$(git show --format= --name-only {commit})"',
        "validator": "colony plan verdict pass 'It counts. Not checked: nothing'",
    }

    def script(request):
        role = next(role for role in steps if f", as {role}." in request.prompt)
        commit = request.prompt.partition("least proven first:\n- ")[2][:10]
        return request.play([shell(steps[role].format(commit=commit)), say("Done.")])

    with Model(script) as model:
        colony.run("build", "--agent", "codex", env=cli_environment(tmp_path / "home", model.url))

    turns = [(turn.role, turn.agent) for turn in colony.events(TurnEnded)]
    assert turns == [("implementer", "codex"), ("reviewer", "claude"), ("validator", "codex")]
    assert colony.task("T-001").comments[-1].message == "numbers.cfg"
    assert not colony.plan().unread
