"""Pushes the plan's branch, and keeps the description in its pull request up to date."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from colony.errors import ColonyError
from colony.gate.messages.convention import KEY, Convention
from colony.gate.messages.subjects import Draft, write_subject
from colony.git.branch import Branch
from colony.git.refs import tip_ref
from colony.git.remote import checked_base, choose_remote, hosted_name, push_branch
from colony.git.repo import Repo
from colony.journal import queries
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.project.goal import Goal, read_goal
from colony.project.run_goal import saved_goal
from colony.reports.base import command, read_plan, short
from colony.reports.opening import title_of
from colony.reports.pull_request import Brought, brought, pull_request_document
from colony.text import clip, strip_controls
from colony.ui.markdown import render

START, END = "<!-- colony report -->", "<!-- end of colony report -->"
SECONDS = 120
_NO_LOGIN = 4
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0", "NO_COLOR": "1"}


def publish(
    paths: ProjectPaths, remote: str | None, base: str | None, *, draft: bool
) -> Iterator[str]:
    """Pushes the branch and opens or updates its pull request, yielding a line for each step.

    Whatever can be checked is checked before the push.
    """
    plan = read_plan(paths)
    branch = _landed(paths, plan)
    repo, name = branch.repo, branch.name
    remote = choose_remote(repo, remote)
    gh = Gh(paths, hosted_name(repo, remote))
    existing = gh.open_request(name)
    target = base or (existing and existing["baseRefName"]) or plan.base_branch
    tip = branch.tip()
    yield from branch.notices()
    target, behind = checked_base(repo, remote, name, tip, target)
    goal = _goal(paths, plan)
    changes = brought(paths, plan, repo, repo.resolve(f"refs/remotes/{remote}/{target}"))
    text = f"{START}\n\n{render(pull_request_document(paths, plan, goal, changes))}\n\n{END}"
    title = _title(paths, plan, goal, changes)

    push_branch(repo, remote, tip, name)
    yield f"Pushed {name} ({short(tip)}) to {remote}."
    if behind:
        fix = shlex.join(["git", "fetch", remote]), command("sync", f"{remote}/{target}")
        yield f"{name} is behind {target} on {remote}. To test what would merge: {' && '.join(fix)}"
    if branch.diverged():
        yield f"Your own commits on {name} are not merged with Colony's yet, and were not pushed."
    if existing is None:
        options = [f"--head={name}", f"--base={target}", f"--title={title}"]
        flags = ["--draft"] if draft else []
        url = gh.pr("create", *options, "--body-file=-", *flags, stdin=text)
        yield f"Opened {url.strip()}"
        return
    number = str(existing["number"])
    moved = target if target != existing["baseRefName"] else None
    gh.update(existing["url"], _replaced(existing["body"], text), moved)
    if draft and not existing["isDraft"]:
        gh.pr("ready", number, "--undo")
    yield f"Updated {existing['url']}"


def _landed(paths: ProjectPaths, plan: Plan) -> Branch:
    """Returns the plan's branch, or raises if nothing has landed on it."""
    with Journal(paths.state) as journal:
        landed = queries.has_landed(journal)
    if paths.git is None or plan.id is None or not landed:
        raise ColonyError("Nothing has landed yet.", "Run `colony build` first.")
    branch = Branch(Repo(paths.checkout, paths.git), plan.branch_name, tip_ref(plan))
    if not branch.repo.resolve(branch.ref):
        raise ColonyError(f"The branch {branch.name} was deleted.", "`colony build` makes it anew.")
    return branch


def _goal(paths: ProjectPaths, plan: Plan) -> Goal | None:
    file = paths.checkout / plan.goal_file
    return saved_goal(paths) or (read_goal(file) if file.is_file() else None)


def _title(paths: ProjectPaths, plan: Plan, goal: Goal | None, changes: Brought) -> str:
    """Returns the goal's title as a commit's subject, which a squash merge would make it."""
    with Journal(paths.state) as journal:
        convention = journal.load(KEY, Convention) or Convention()
    text = goal.body if goal else ""
    title = title_of(text) or plan.branch_name
    draft = Draft(title, changes.paths, text, is_breaking=bool(changes.breaking))
    return write_subject(convention, draft, plan.branch_name)[0]


def _replaced(old: str, new: str) -> str:
    """Returns a pull request's body with Colony's part replaced, and a person's text kept."""
    before, _, rest = old.partition(START)
    after = rest.rpartition(END)[2] if END in rest else ""
    return f"{before.rstrip()}\n\n{new}{after}".strip()


@dataclass(frozen=True)
class Gh:
    """The GitHub CLI, aimed at one repository."""

    paths: ProjectPaths
    repository: str | None

    def open_request(self, branch: str) -> dict[str, Any] | None:
        """Returns the open pull request from a branch, if there is one."""
        fields = "number,url,body,baseRefName,isDraft,isCrossRepository"
        listed = self.pr("list", f"--head={branch}", "--state=open", f"--json={fields}")
        # A fork may have a branch of the same name.
        return next((one for one in json.loads(listed) if not one["isCrossRepository"]), None)

    def update(self, url: str, text: str, base: str | None) -> None:
        """Replaces the body of the pull request at this address, and its base if one is given.

        `gh pr edit` asks for a field that GitHub has retired, and so fails on gh 2.45.
        """
        address = urlsplit(url)
        owner, name, _, number = address.path.split("/")[-4:]
        endpoint = f"repos/{owner}/{name}/pulls/{number}"
        options = ["-X", "PATCH", f"--hostname={address.hostname}", "--field=body=@-"]
        options += [f"--raw-field=base={base}"] if base else []
        self._run("api", endpoint, *options, stdin=text)

    def pr(self, *arguments: str, stdin: str = "") -> str:
        """Runs `gh pr` and returns its output."""
        where = [f"--repo={self.repository}"] if self.repository else []
        return self._run("pr", *arguments, *where, stdin=stdin)

    def _run(self, *arguments: str, stdin: str) -> str:
        command = " ".join(["gh", *arguments[:2]])
        try:
            done = subprocess.run(
                ["gh", *arguments],
                cwd=self.paths.checkout,
                env=os.environ | _QUIET,
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=SECONDS,
            )
        except FileNotFoundError as error:
            fix = "Install it from https://cli.github.com, then run `gh auth login`."
            raise ColonyError("`colony pr` needs gh, the GitHub CLI.", fix) from error
        except subprocess.TimeoutExpired as error:
            raise ColonyError(f"`{command}` did not finish in {SECONDS} s.") from error
        if done.returncode == _NO_LOGIN or (done.returncode and "HTTP 401" in done.stderr):
            raise ColonyError("gh is not logged in.", "Run `gh auth login`.")
        if done.returncode:
            said = clip(strip_controls(done.stderr).strip(), 2000)
            raise ColonyError(f"`{command}` failed:\n{said}")
        return done.stdout
