"""The commit-msg hook: how it is found and run, and what the gate does with its answer."""

import pytest

from colony.git.repo import Repo
from colony.jobs.commit_hook import Hook, HookTrial, find_hook
from colony.jobs.context import JobContext
from colony.jobs.sensors import SensorJob, run_sensors
from colony.journal.events import Noted
from colony.sensors.reading import Reading
from colony.settings import Settings
from tests.support.gates import Rig
from tests.support.repos import commit, git, make_repo, write


def install(folder, script="exit 0"):
    write(folder, {"commit-msg": f"#!/bin/sh\n{script}\n"})
    (folder / "commit-msg").chmod(0o755)


def found(checkout):
    return find_hook(Repo(checkout, checkout / ".git"), git(checkout, "rev-parse", "HEAD"))


def test_the_hook_is_the_one_that_git_would_run(repo):
    write(repo, {".git/hooks/commit-msg": "not executable"})
    assert found(repo) is None
    commit(repo, {".husky/commit-msg": "npx commitlint --edit $1"})
    husky = Hook(path=".husky/commit-msg", is_husky=True)
    assert found(repo) == husky
    install(repo / ".git/hooks")
    assert found(repo) == Hook(path=f"{repo}/.git/hooks/commit-msg", script="#!/bin/sh\nexit 0\n")
    write(repo, {".husky/_/h": ""})
    git(repo, "config", "core.hooksPath", ".husky/_")
    assert found(repo) == husky
    install(repo / "hooks")
    git(repo, "add", "hooks")
    git(repo, "commit", "-qnm", "Add a hook")
    git(repo, "config", "core.hooksPath", "hooks")
    assert found(repo) == Hook(path="hooks/commit-msg")


def tried(repo, tmp_path, *messages, sandboxed=True):
    store = Repo(repo, repo / ".git")
    context = JobContext(store, repo, store.git, tmp_path / "work", Settings(), sandboxed)
    trial = HookTrial(hook=found(repo), messages=messages, ref="refs/heads/pay-7")
    job = SensorJob(commit=git(repo, "rev-parse", "HEAD"), sensors={}, hook=trial)
    return list(run_sensors(job, context, lambda: False).values())


def test_a_hook_runs_in_the_sandbox_or_not_at_all(repo, tmp_path):
    script = f'touch "{repo}/escaped"; grep -q good "$1" || {{ echo No; exit 1; }}; echo Id >> "$1"'
    install(repo / "untracked", script)
    git(repo, "config", "core.hooksPath", "untracked")
    refused, accepted = tried(repo, tmp_path, "bad $(id)\n", "good $(id)\n", "not tried\n")
    assert refused.ran and not refused.ok and "No" in refused.output
    assert accepted.ok and accepted.output.split() == ["good", "$(id)", "Id"]
    (unconfined,) = tried(repo, tmp_path, "good\n", sandboxed=False)
    assert not unconfined.ran and not (repo / "escaped").exists()


def test_a_hook_finds_the_branch_checked_out_and_the_user_can_still_switch_to_it(repo, tmp_path):
    script = '{ git rev-parse --abbrev-ref HEAD; git config team.prefix; git status -s; } > "$1"'
    install(repo / ".git/hooks", script)
    git(repo, "config", "team.prefix", "PAY")
    git(repo, "branch", "pay-7")
    assert tried(repo, tmp_path, "a\n")[0].output.split() == ["pay-7", "PAY"]
    git(repo, "switch", "-q", "pay-7")


def test_husky_needs_no_installation_and_a_missing_tool_is_no_refusal(repo, tmp_path):
    script = '. "$(dirname -- "$0")/_/husky.sh"\ngrep -q good "$1" || no-such-linter\n'
    commit(repo, {".husky/commit-msg": script})
    assert tried(repo, tmp_path, "good\n")[0].ok
    (missing,) = tried(repo, tmp_path, "bad\n", "good\n")
    assert not missing.ran and "no-such-linter" in missing.output


@pytest.fixture
def hooked(tmp_path, toy):
    """Starts a gate whose hook is a function, which returns a reading for a message."""

    def start(answer, history=()):
        def measure(repo, job):
            if not job.hook:
                return toy(repo, job)
            readings = {}
            for index, message in enumerate(job.hook.messages):
                readings[str(index)] = answer(message)
                if readings[str(index)].ok:
                    break
            return readings

        files = {"checks/tests": "steady: True", ".husky/commit-msg": "lint"}
        sensors = {"tests": {"command": "tests", "kind": "junit"}}
        checkout = make_repo(tmp_path / "project", files)
        for subject in history:
            git(checkout, "commit", "--allow-empty", "-qm", subject)
        rig = Rig(checkout, {"sensors": sensors}, measure=measure)
        rig.gate.start()
        return rig

    return start


def warnings(rig):
    return [note.text for note in rig.journal.events(Noted) if "commit-msg" in note.text]


def test_every_commit_takes_a_form_that_the_hook_accepts_before_it_is_tested(hooked):
    def answer(message):
        is_fine = message.startswith(("feat: ", "fix: ", "chore: "))
        return Reading(ok=is_fine, output=f"{message}\nChange-Id: I1\n" if is_fine else "No")

    rig = hooked(answer)
    plain = rig.change({"a": ""}, title="Add a")
    own = rig.change({"b": ""}, title="Do b", message="Subject: fix: keep b\n\nIt was lost.")
    first, _ = rig.gate.submit([plain, own])
    undone = rig.revert(first)
    rig.gate.merge(commit(rig.checkout, {"c": ""}), "Merge main")

    assert set(git(rig.checkout, "log", "--format=%s", f"main..{rig.tip}").splitlines()) == {
        *("feat: add a", "fix: keep b", "chore: land T-001, T-002"),
        *('chore: revert "feat: add a"', "chore: merge main"),
    }
    message = rig.repo.message(undone.commit)
    assert f"\n\nThis reverts commit {first.commit}.\n" in message and message.endswith("I1\n")
    assert {first.tip, undone.tip, rig.tip} <= {job.commit for job in rig.jobs if job.sensors}
    assert not warnings(rig)


def test_a_ticket_that_the_hook_adds_is_not_there_twice(hooked):
    rig = hooked(lambda text: Reading(ok=True, output=f"PAY-7: {text}"), ["PAY-1: Add it"] * 2)
    for name, title in (("a", "PAY-7: Add it"), ("b", "Add it")):
        landed = rig.submit({name: ""}, title=title)
        assert rig.repo.message(landed.commit).startswith("PAY-7: Add it\n")


def test_work_that_the_hook_refuses_lands_with_a_warning(hooked):
    rig = hooked(lambda message: Reading(output="Name the moon's phase."))
    assert rig.submit({"checks/tests": "steady: False"}).result == "refused"
    landed = rig.submit({"a": ""}, title="Add a")
    (warning,) = warnings(rig)
    assert warning.startswith(f'{landed.commit[:9]} "Add a"') and "moon's phase" in warning


def test_a_hook_that_cannot_run_is_reported_once(hooked):
    rig = hooked(lambda message: Reading(ran=False, output="lint: not found"))
    assert [rig.submit({name: ""}).result for name in "ab"] == ["landed", "landed"]
    (warning,) = warnings(rig)
    assert "could not run" in warning and "lint: not found" in warning


@pytest.mark.parametrize("line", ["Colony-Task: T-009", "Reviewed-by: A Person"])
def test_a_hook_that_agents_can_edit_forges_no_trailer(hooked, line):
    rig = hooked(lambda message: Reading(ok=True, output=f"{message}{line}\n"))
    assert line not in rig.repo.message(rig.submit({"a": ""}).commit)
