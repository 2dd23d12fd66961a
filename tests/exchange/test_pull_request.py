"""A real bare remote. gh is a stand-in that records, or the real one with a mock for GitHub."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from colony.errors import ColonyError
from colony.gate.messages.convention import KEY, learn
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan import models as m
from colony.reports.opening import first_paragraph, title_of
from colony.ui.pull_request import publish
from tests.support.nights import Night, with_commits
from tests.support.repos import commit, git

BRANCH, OWN = "colony/ledger", "refs/colony/p1/tip"
URL = "https://github.localhost/owner/ledger/pull/7"
OPEN = {"number": 7, "url": URL, "body": "", "baseRefName": "main", "isDraft": False}
OPEN |= {"isCrossRepository": False}
STAND_IN = """\
import json, pathlib, sys
here = pathlib.Path(sys.argv[0]).parent
with open(here / "calls", "a") as calls:
    print(json.dumps([sys.argv[1:], sys.stdin.read()]), file=calls)
if (here / "logged-out").exists():
    sys.exit(4)
print((here / "open").read_text() if sys.argv[2] == "list" else "the-address")
"""


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path / "ledger")
    night.path, night.remote = night.paths.checkout, tmp_path / "remote.git"
    git(tmp_path, "clone", "-q", "--bare", night.path, night.remote)
    git(night.path, "remote", "add", "origin", night.remote)
    git(night.path, "switch", "-qc", BRANCH)
    night.commit = commit(night.path, {"ledger.py": "pass\n"})
    git(night.path, "update-ref", OWN, night.commit)
    git(night.path, "switch", "-q", "main")
    night.following = {night.tip: night.commit}
    night.start()
    task = night.task("Add $(touch x) and @someone")
    night.turn("implementer", task)
    night.land(task)
    night.end("complete", "All done.")
    night.save()
    return night


@pytest.fixture
def gh(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "gh").write_text(f"#!{sys.executable} -S\n{STAND_IN}")
    (folder / "gh").chmod(0o755)
    (folder / "open").write_text("[]")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def pr(night, remote=None, base=None, draft=False):
    return "\n".join(publish(night.paths, remote, base, draft=draft))


def calls(gh):
    return [json.loads(line) for line in (gh / "calls").read_text().splitlines()]


def pushed(night):
    return git(night.remote, "for-each-ref", "--format=%(objectname)", f"refs/heads/{BRANCH}")


def refused(night, message, **options):
    with pytest.raises(ColonyError, match=message):
        pr(night, **options)
    assert not pushed(night)


def test_it_pushes_and_opens_with_a_description(night, gh):
    (gh / "open").write_text(json.dumps([OPEN | {"isCrossRepository": True}]))
    assert pr(night, draft=True).endswith("Opened the-address")
    arguments, body = calls(gh)[-1]
    assert arguments == [
        *("pr", "create", f"--head={BRANCH}", "--base=main", "--title=Keep a household ledger."),
        *("--body-file=-", "--draft"),
    ]
    assert "touch x" in body and "@someone" not in body
    assert pushed(night) == night.commit
    assert git(night.path, "branch", "--show-current") == "main"


def test_the_title_follows_the_convention(night, gh):
    with Journal(night.paths.state, create=True) as journal:
        journal.save(KEY, learn(["feat: add a", "fix: mend b"]))
    pr(night)
    assert "--title=feat: keep a household ledger" in calls(gh)[-1][0]


def test_the_body_covers_every_run_and_stays_short(tmp_path, gh):
    night = Night(with_commits(tmp_path / "ledger", 204))
    night.plan.promises = [m.Promise(index=n, text=f"Promise {n} | holds") for n in range(1, 41)]
    night.plan.promises += [m.Promise(index=n, text=f"A, {n}", assumed=True) for n in range(50, 55)]
    hold = m.Hold(kind="test-gone", subject="tests/test_old.py::test_it")
    landed = []
    for n in range(203):
        if n % 100 == 0:
            night.start()
        task = night.task(f"Task {n} <b>")
        night.turn("implementer", task)
        said = (
            f"Subject: feat: <b> {n}\n\nReason {n}, closes #1 for @me. {'word ' * 200}\n\nDetails."
        )
        said = f"## Summary\n{said}" + "\n\nBREAKING CHANGE: `f` is gone." * (n == 100)
        noticing = m.Noticing(unnoticed=[f"a.py::f{n}"], noticed=[f"a.py::f{n - 1}"] * (n % 2))
        change = night.change(task, message=said, noticing=noticing)
        if n % 10 == 5:
            change.holds, change.approval = [hold], m.Approval(reason=f"Obsolete {n}.")
        night.land(task, change, tests=50 if n in (0, 1, 2, 3) else 1)
        landed.append(night.tip)
    revert = night.change(night.plan.tasks[2], kind="revert", commit=landed[2])
    night.decide(revert, "landed", commit=night.following[night.tip])
    night.plan.unread = [m.Unread(commit=commit, lines=9) for commit in landed[:5]]
    night.task("Never begun")
    night.end("stopped", "Out of turns.")
    night.save()
    with Journal(night.paths.state, create=True) as journal:
        journal.save(KEY, learn(["feat: add a", "fix: mend b"]))
    checkout, remote = night.paths.checkout, tmp_path / "remote.git"
    git(tmp_path, "init", "-q", "--bare", remote)
    git(checkout, "remote", "add", "origin", remote)
    git(checkout, "push", "-q", "origin", f"{landed[1]}:refs/heads/main")

    pr(night)
    arguments, body = calls(gh)[-1]

    assert "--title=feat!: keep a household ledger" in arguments
    assert "Breaking changes (1)\n\n- \\`f\\` is gone." in body and "\\> 3\\\n  Reason 3," in body
    assert len(body) < 7000 and len(body.splitlines()) < 104
    assert "Not validated" in body and "What changed, and why (200)" in body
    assert "Reason 3," in body and "And 192 smaller changes" in body
    assert not any(f"Reason {n}," in body for n in (0, 1, 2)), "merged already, or reverted"
    assert "Approved exceptions (20)" in body and "Obsolete 195." in body
    assert "And 15 earlier" in body and "test gone (15)" in body
    assert "40 not shown" in body and "| Promise 1 \\| holds | not shown |" in body
    assert "\\\nAssumed: A, 52\\\nAnd 2 more assumptions" in body
    assert "101 functions that no test notices: a.py::f3, a.py::f5," in body
    assert (
        "2 landings that no reviewer read" in body and "1 task not done: T-204 Never begun" in body
    )
    assert not any(text in body for text in ("<b>", "@me", "#1", "Subject:", "Details", "Summary"))


@pytest.mark.parametrize(
    ("text", "title", "paragraph"),
    [
        ("# Goal\n\nKeep notes. Find\nthem.", "Keep notes.", "Keep notes. Find them."),
        ("<!-- a -->\nGoal: Notes\n===\nAdd:\n\n- one.\n- two\n\nMore.", "Notes", "Add: one; two"),
        ("**Summary**\n\n```\ncode\n```\n- One\n- Two", "One", "One; Two"),
        ("# A\nIt was lost at sea. Now it is kept on land.", "A", "It was lost at sea."),
        (f"# {'long ' * 30}end\n{'words ' * 9}", f"{'long ' * 30}end", "words words words words…"),
        ("<!-- a -->", "", ""),
    ],
)
def test_a_goal_or_a_message_is_summed_up_by_its_opening(text, title, paragraph):
    assert (title_of(text), first_paragraph(text, 30)) == (title, paragraph)


def test_an_update_keeps_what_a_person_wrote(night, gh):
    pr(night)
    body = calls(gh)[-1][1]
    edited = f"Fixes #3\n\n{body.replace('touch', 'stale')}\n\nThanks."
    (gh / "open").write_text(json.dumps([OPEN | {"body": edited}]))
    assert pr(night, draft=True).endswith(f"Updated {URL}")
    patch = ["api", "repos/owner/ledger/pulls/7", "-X", "PATCH", "--hostname=github.localhost"]
    assert calls(gh)[-2:] == [
        [[*patch, "--field=body=@-"], f"Fixes #3\n\n{body}\n\nThanks."],
        [["pr", "ready", "7", "--undo"], ""],
    ]


def test_it_never_forces(night, gh):
    theirs = commit(night.path, {"other.py": ""})
    git(night.path, "push", "-q", "origin", f"main:refs/heads/{BRANCH}")
    with pytest.raises(ColonyError, match="never forces"):
        pr(night)
    assert pushed(night) == theirs and len(calls(gh)) == 1


def test_work_that_landed_aside_is_pushed(night, gh):
    start = git(night.path, "rev-parse", "main")
    git(night.path, "update-ref", f"refs/heads/{BRANCH}", start)
    git(night.path, "update-ref", f"{OWN}-agreed", start)
    pr(night)
    assert pushed(night) == night.commit


def test_a_commit_that_a_person_took_off_the_branch_is_not_pushed(night, gh):
    git(night.path, "update-ref", f"{OWN}-agreed", night.commit)
    git(night.path, "switch", "-qC", BRANCH, "main")
    rewritten = commit(night.path, {"ledger.py": "clean\n"})
    pr(night)
    assert pushed(night) == rewritten


@pytest.mark.parametrize(
    "url", ["https://me:token@host.invalid/o/r.git", "git@host.invalid:o/r.git"]
)
def test_gh_is_told_the_repository_and_no_password(night, gh, url):
    git(night.path, "remote", "set-url", "origin", url)
    (gh / "logged-out").touch()
    refused(night, "gh auth login")
    assert calls(gh)[0][0][-1] == "--repo=host.invalid/o/r"


def test_faults_are_named_before_anything_is_pushed(night, gh, repo):
    with pytest.raises(ColonyError, match="Nothing has landed"):
        list(publish(ProjectPaths.find(repo), None, None, draft=False))
    refused(night, "no remote fork.\nChoose with --remote: origin", remote="fork")
    refused(night, "origin has no branch next", base="next")
    refused(night, "would skip the pull request", base=BRANCH)
    git(night.path, "push", "-q", "origin", f"{BRANCH}:main")
    refused(night, "already in main")
    git(night.path, "remote", "remove", "origin")
    refused(night, "git remote add")


def test_the_command_passes_its_options(night, gh):
    git(night.path, "remote", "add", "fork", night.remote)
    git(night.remote, "branch", "next", "main")
    command = ["colony", "pr", "--draft", "--remote", "fork", "--base", "next"]
    assert "to fork.\nOpened" in subprocess.check_output(command, cwd=night.path, text=True)
    assert {"--draft", "--base=next"} <= set(calls(gh)[-1][0])


def test_without_gh(night, tmp_path, monkeypatch):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    refused(night, "needs gh")


class GitHub(BaseHTTPRequestHandler):
    """Just enough of GitHub's APIs for one pull request."""

    def do_PATCH(self):
        assert self.path == "http://api.github.localhost/repos/owner/ledger/pulls/7"
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests[0] |= {"body": fields["body"], "baseRefName": fields["base"]}
        self.send_response(204)
        self.end_headers()

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "token dummy":
            self.send_error(401)
            return
        query, given = asked["query"], (asked.get("variables") or {}).get("input")
        requests = self.server.requests
        if "createPullRequest" in query:
            self.server.created = given
            requests.append(OPEN | {"id": "P", "state": "OPEN", "body": given["body"]})
            data = {"createPullRequest": {"pullRequest": requests[0]}}
        elif "convertPullRequestToDraft" in query:
            requests[0]["isDraft"], data = True, {}
        elif "PullRequestProjectItems" in query:
            data = {}
        elif "pullRequests(" in query:
            data = {"repository": {"pullRequests": {"nodes": requests}}}
        elif "pullRequest(" in query:
            data = {"repository": {"pullRequest": requests[0]}}
        else:
            about = {"id": "R", "name": "ledger", "owner": {"login": "owner"}}
            data = {"repository": about | {"defaultBranchRef": {"name": "main"}}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())


@pytest.mark.skipif(not shutil.which("gh"), reason="gh is not installed")
def test_the_real_gh_opens_and_updates(night, monkeypatch):
    # gh speaks plain HTTP to github.localhost, and the mock is its proxy for every host.
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GH_NO_UPDATE_NOTIFIER", "1")
        monkeypatch.setenv("GH_TELEMETRY", "false")
        git(night.path, "remote", "set-url", "origin", "http://github.localhost/owner/ledger.git")
        git(night.path, "remote", "set-url", "--push", "origin", night.remote)
        try:
            refused(night, "not logged in")
            monkeypatch.setenv("GH_HOST", "github.localhost")
            monkeypatch.setenv("GH_TOKEN", "expired")
            refused(night, "not logged in")
            monkeypatch.setenv("GH_TOKEN", "dummy")
            assert pr(night).endswith(f"Opened {URL}")
            created, (request,) = server.created, server.requests
            assert (created["headRefName"], created["baseRefName"]) == (BRANCH, "main")
            request["body"] = "Mine."
            git(night.remote, "branch", "next", "main")
            assert pr(night, base="next", draft=True).endswith(f"Updated {URL}")
        finally:
            server.shutdown()
    assert request["body"] == f"Mine.\n\n{created['body']}" and request["isDraft"]
    assert request["baseRefName"] == "next"
    assert pushed(night) == night.commit


def test_it_says_when_the_remotes_base_is_ahead_and_knows_a_squash(night, gh):
    assert "behind" not in pr(night)
    commit(night.path, {"other.py": ""})
    git(night.path, "push", "-q", "origin", "main")
    assert "git fetch origin && colony sync origin/main" in pr(night)

    git(night.path, "merge", "--squash", BRANCH)
    git(night.path, "commit", "-qm", "All of it")
    git(night.path, "push", "-q", "origin", "main")
    with pytest.raises(ColonyError, match="already in main"):
        pr(night)


def test_a_few_small_changes_are_named_and_an_exception_has_its_commits_subject(tmp_path, gh):
    night = Night(with_commits(tmp_path / "ledger", 11))
    first = night.tip
    night.start()
    for n in range(10):
        task = night.task(f"Raw note {n}")
        night.turn("implementer", task)
        change = night.change(task, message=f"Subject: Tidy {n}\n\nReason {n}.")
        if n == 9:
            change.holds = [m.Hold(kind="test-gone", subject="test_old")]
            change.approval = m.Approval(reason="Obsolete.")
        night.land(task, change)
    night.end("complete", "All done.")
    night.save()
    checkout, remote = night.paths.checkout, tmp_path / "remote.git"
    git(tmp_path, "init", "-q", "--bare", remote)
    git(checkout, "remote", "add", "origin", remote)
    git(checkout, "push", "-q", "origin", f"{first}:refs/heads/main")

    pr(night)
    body = calls(gh)[-1][1]
    assert [body.count(f"Tidy {n}") for n in range(10)] == [1] * 9 + [2]
    assert body.count("Reason") == 8 and "Raw note" not in body
