"""What the gate merges alone, lost races, a resolved change's place, and approvals that last."""

import pytest

from colony.gate.approvals import covered
from colony.gate.merging import Resolving
from colony.holds.hold import FoundHold, HoldKind, bounded, few_lines, first_lines
from colony.jobs.merge import carry, merge_note
from colony.plan.models import Approval, Change, ChangeKind, Hold
from colony.sensors.reading import Reading

LOG = "# Log\n\n{}- old\n"
LINES = "".join(f"line {n}\n" for n in range(20))


def results(decisions):
    return [decided.result for decided in decisions]


def test_a_batch_of_insertions_lands_in_order_with_one_run(project):
    rig = project({"CHANGELOG.md": LOG.format("")})
    edits = [{"CHANGELOG.md": LOG.format(f"- {n}\n"), "p/.gitignore": f"/{n}\n"} for n in "cab"]
    decisions = rig.gate.submit([rig.change(edit) for edit in edits])
    assert (results(decisions), len(rig.jobs)) == (["landed"] * 3, 1)
    assert rig.read("CHANGELOG.md") == LOG.format("- c\n- a\n- b\n")
    assert rig.read("p/.gitignore") == "/c\n/a\n/b\n"
    assert [d.kept_both for d in decisions] == [[], *[["CHANGELOG.md", "p/.gitignore"]] * 2]
    assert (decisions[2].added, decisions[2].removed) == (2, 0)


def test_a_revert_takes_its_line_from_between_later_ones(project):
    rig = project({"CHANGELOG.md": LOG.format("")})
    edits = [{"CHANGELOG.md": LOG.format(f"- {n}\n"), f"new/{n}": n} for n in "abc"]
    middle = rig.gate.submit([rig.change(edit) for edit in edits])[1]
    revert = middle.change.model_copy(update={"kind": ChangeKind.REVERT, "commit": middle.commit})
    decided = rig.gate.submit([revert])[0]
    assert (decided.result, decided.kept_both) == ("landed", [])
    assert rig.read("CHANGELOG.md") == LOG.format("- a\n- c\n")
    assert decided.files == ["CHANGELOG.md", "new/b"]


def test_a_lock_file_that_its_tool_leaves_alone_does_not_lose_a_side(project):
    rig = project({"samples/Gemfile.lock": "PLATFORMS\n"})
    mine = rig.change({"samples/Gemfile.lock": "PLATFORMS\n  java\n"})
    rig.submit({"samples/Gemfile.lock": "PLATFORMS\n  ruby\n"})

    def conflicts(written):
        reading = Reading(ok=True, written={"samples/Gemfile.lock": written})
        return carry(rig.repo, rig.settings, mine.commit, rig.tip, lambda *_: reading).conflicts

    assert conflicts(b"PLATFORMS\n  ruby\n") == ["samples/Gemfile.lock"]
    assert conflicts(b"PLATFORMS\n  java\n  ruby\n") == []


def test_insertions_follow_a_rename_and_keep_the_mode(project):
    rig = project({"old": LINES})
    late = rig.change({"old": ("100755", f"{LINES}b\n")})
    rig.submit({"old": None, "new": f"{LINES}a\n"})
    assert rig.gate.submit([late])[0].kept_both == ["new"]
    assert rig.read("new") == f"{LINES}a\nb\n"
    assert rig.repo.snapshot(rig.tip).mode("new") == "100755"


def test_what_is_not_source_text_is_never_joined(project):
    files = dict.fromkeys(("whole", "marked", "other.lock"), "x\n") | {"head": "# @generated\n"}
    rig = project(files | {".gitattributes": "whole -merge\nmarked linguist-generated\n"})
    changes = [rig.change({p: f"{text}{line}\n" for p, text in files.items()}) for line in "ab"]
    assert rig.gate.submit(changes)[1].conflicts == sorted(files)


def test_a_turn_gets_markers_that_name_the_tasks_and_is_told_why(project):
    rig = project({"b": "old\n", "CHANGELOG.md": LOG.format("")})
    mine = rig.change({"b": "mine\n", "CHANGELOG.md": LOG.format("- mine\n")})
    edits = {"b": "theirs\n", "CHANGELOG.md": LOG.format("- theirs\n")}
    rig.submit(edits, title="Speed up", note="It was slow.\n\nDetails.")
    rig.submit({"c": "unrelated"})
    assert rig.gate.submit([mine])[0].reason == 'It conflicts with T-002 "Speed up" in b.'
    carried = carry(rig.repo, rig.settings, mine.commit, rig.tip, label="not landed: T-001")
    files = rig.repo.snapshot(carried.tree)
    assert files.read("b") == (
        '<<<<<<< landed: T-002 "Speed up"\ntheirs\n=======\nmine\n>>>>>>> not landed: T-001\n'
    )
    assert files.read("CHANGELOG.md") == LOG.format("- theirs\n- mine\n")
    assert '\n- T-002 "Speed up": It was slow.\nColony kept both' in merge_note(carried)


@pytest.mark.parametrize("sensor", ["tests", "lint"])
def test_a_lost_race_is_a_conflict_and_a_break_is_not(project, sensor):
    check = "once: not (f('db/02_a.sql') and f('db/02_b.sql') or f('bad'))"
    rig = project({f"checks/{sensor}.db": check}, {"lint": {}})
    late, broken = rig.change({"db/02_b.sql": "b", "b": ""}), rig.change({"bad": "1"})
    rig.submit({"db/02_a.sql": "a"}, title="Add users")
    rig.submit({"c": "unrelated"})
    raced, refused = (rig.gate.submit([change])[0] for change in (late, broken))
    assert (raced.result, raced.conflicts, raced.conflicts_with) == ("conflict", ["db/"], ["T-003"])
    assert '"Add users"\nTheir files that may bear on it: db/02_a.sql.\nSensor' in raced.reason
    assert refused.result == "refused"


def test_insertions_that_fail_together_are_a_conflict(project):
    rig = project({"list": "x\n", "checks/tests.n": "short: len(f('list')) < 6"})
    decisions = rig.gate.submit([rig.change({"list": f"x\n{line}\n"}) for line in "ab"])
    assert (results(decisions), decisions[1].conflicts) == (["landed", "conflict"], ["list"])
    assert "kept both sides' insertions in list" in decisions[1].reason


def test_a_new_test_loses_a_race_only_if_it_fails_again(project, toy):
    rig = project()
    raced = rig.change({"checks/tests.r": "r: not f('b')"})
    flaky = rig.change({"checks/tests.f": "f: world.pop('ok', True)"})
    rig.submit({"b": "1"})
    assert rig.gate.submit([raced])[0].result == "conflict"
    toy.world["ok"] = False
    assert rig.gate.submit([flaky])[0].result == "refused"


def test_only_what_would_conflict_with_a_resolving_task_waits_for_it(project):
    rig = project({"b": LINES, "c": LINES, "CHANGELOG.md": LOG.format("")})

    def edit(name, **lines):
        edited = {path: LINES.replace(f"line {n}\n", f"{name}\n") for path, n in lines.items()}
        return rig.change(edited | {"CHANGELOG.md": LOG.format(f"- {name}\n")})

    first = edit("first", b=1, c=1)
    ahead = [Resolving(first.task, first.commit, ["b", "db/"])]
    others = [edit("w", b=15), edit("x", c=1), edit("y", c=15), rig.change({"db/1": ""})]
    decisions = rig.gate.submit(others, ahead)
    assert results(decisions) == ["deferred", "deferred", "landed", "deferred"]
    assert decisions[0].conflicts_with == [first.task]
    assert results(rig.gate.submit([first], ahead)) == ["landed"]


def test_an_approval_survives_a_merge_of_insertions(project):
    rig = project({"CHANGELOG.md": LOG.format("")})
    held = rig.submit({"checks/tests": "steady: True", "CHANGELOG.md": LOG.format("- a\n")})
    rig.submit({"CHANGELOG.md": LOG.format("- b\n")})
    assert (held.result, rig.approve(held).result) == ("held", "landed")


@pytest.mark.parametrize(
    ("kind", "before", "after", "same"),
    [
        ("test-gone", "It was in a.py.", "It was in b.py.", True),
        ("test-weakened", " x = 1\n-assert x", " x = 2\n-assert x\n y = 3", True),
        ("test-weakened", " x = 1\n-assert x", " x = 1\n-assert x\n-assert y", False),
        ("expectation-changed", "a.py:3: 1 != 2", "a.py:9: 1 != 2", True),
        ("expectation-changed", "a.py:3: 1 != 2", "a.py:3: 1 != 3", False),
        ("large-diff", "6,000 lines in 3 files", "6,020 lines in 4 files", True),
        ("large-diff", "6,000 lines in 3 files", "9,000 lines in 3 files", False),
    ],
)
def test_an_earlier_approval_covers_only_the_same_loss(kind, before, after, same):
    change = Change(iteration=2, role="implementer", title="t", commit="c", approval=Approval())
    change.holds, change.approved_earlier = [Hold(kind=kind, subject="t", detail=before)], True
    assert covered([Hold(kind=kind, subject="t", detail=after)], change) == same
    assert not covered([Hold(kind=kind, subject="u", detail=before)], change)


ASSERTS = "".join(f"assert total({n}) == {n}\n" for n in range(400))


@pytest.mark.parametrize(
    "details",
    [
        lambda more: [few_lines(ASSERTS, "".join(ASSERTS.splitlines(True)[100 + more :]))],
        lambda more: [few_lines(ASSERTS, ASSERTS.replace("== 0", "").replace("== 399", "", more))],
        lambda more: [first_lines(["import _pytest"] * (5 + more))],
        lambda more: ["-assert x"] * 12 + ["-assert x" + "\n-assert y" * more],
    ],
    ids=["long", "far down", "sixth line", "thirteenth test"],
)
def test_an_earlier_approval_does_not_cover_a_loss_that_grew_where_the_hold_is_cut(details):
    before, after = (
        bounded(
            [FoundHold(HoldKind.TEST_WEAKENED, f"t{n:02}", d) for n, d in enumerate(details(more))]
        )
        for more in (0, 1)
    )
    change = Change(iteration=2, role="implementer", title="t", commit="c", approval=Approval())
    change.holds, change.approved_earlier = before, True
    assert not covered(after, change)
