"""Pushes the plan's branch, and keeps the report in its pull request."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from colony.errors import ColonyError
from colony.git.branch import Branch
from colony.git.refs import tip_ref
from colony.git.repo import Repo
from colony.git.run import GitError
from colony.journal.events import Decided
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.project.goal import read_goal
from colony.reports.base import read_plan, short
from colony.reports.report import report
from colony.text import clip, join_first, one_line, strip_controls
from colony.ui.markdown import body

START, END = "<!-- colony report -->", "<!-- end of colony report -->"
SECONDS = 120
_NO_LOGIN = 4
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0", "NO_COLOR": "1"}


def publish(
    paths: ProjectPaths, remote: str | None, base: str | None, *, draft: bool
) -> Iterator[str]:
    """Tells each step as it is done. Whatever can be checked is checked before the push."""
    plan = read_plan(paths)
    branch = _landed(paths, plan)
    repo, name = branch.repo, branch.name
    remote = _remote(repo, remote)
    gh = Gh(paths, _repository(repo.user.text("remote", "get-url", "--", remote)))
    existing = gh.open_request(name)
    target = base or (existing and existing["baseRefName"]) or plan.base_branch
    tip = branch.tip()
    yield from branch.notices()
    target = _checked_base(repo, remote, name, tip, target)
    text = f"{START}\n\n{body(report(paths))}\n\n{END}"

    _push(repo, remote, tip, name)
    yield f"Pushed {name} ({short(tip)}) to {remote}."
    if branch.diverged():
        yield f"Your own commits on {name} are not merged with Colony's yet, and were not pushed."
    if existing is None:
        options = [f"--head={name}", f"--base={target}", f"--title={_title(paths, plan)}"]
        url = gh.pr("create", *options, "--body-file=-", *["--draft"] * draft, stdin=text)
        yield f"Opened {url.strip()}"
        return
    number = str(existing["number"])
    moved = [f"--base={target}"] if target != existing["baseRefName"] else []
    gh.pr("edit", number, *moved, "--body-file=-", stdin=_replaced(existing["body"], text))
    if draft and not existing["isDraft"]:
        gh.pr("ready", number, "--undo")
    yield f"Updated {existing['url']}"


def _landed(paths: ProjectPaths, plan: Plan) -> Branch:
    with Journal(paths.state) as journal:
        landed = any(event.result == "landed" for event in journal.events(Decided))
    if paths.git is None or plan.id is None or not landed:
        raise ColonyError("Nothing has landed yet.", "Run `colony build` first.")
    branch = Branch(Repo(paths.checkout, paths.git), plan.branch_name, tip_ref(plan))
    if not branch.repo.resolve(branch.ref):
        raise ColonyError(f"The branch {branch.name} was deleted.", "`colony build` makes it anew.")
    return branch


def _remote(repo: Repo, asked: str | None) -> str:
    remotes = repo.user.text("remote").split()
    if not remotes:
        raise ColonyError("This repository has no remote.", "Add one: git remote add origin URL")
    name = asked or (remotes[0] if len(remotes) == 1 else "origin")
    if name not in remotes:
        raise ColonyError(
            f"There is no remote {name}.", f"Choose with --remote: {join_first(remotes)}."
        )
    return name


def _repository(url: str) -> str | None:
    """HOST/OWNER/NAME, without the password that an address may hold. None for a local path."""
    address = urlsplit(re.sub(r"^([^/:]+):(?!//)/?", r"ssh://\1/", url))
    host = address.hostname
    if host and address.scheme == "ssh" and shutil.which("ssh"):  # it may be an alias
        settings = subprocess.run(
            ["ssh", "-G", "--", host], input="", capture_output=True, text=True
        )
        if found := re.search(r"^hostname (?:ssh\.(?=github\.com))?(.+)", settings.stdout, re.M):
            host = found[1]
    return host and f"{host}/{address.path.strip('/').removesuffix('.git')}"


def _checked_base(repo: Repo, remote: str, name: str, tip: str, base: str | None) -> str:
    # Where the push will go, named by a setting so that no error can show its password.
    url = repo.user.text("remote", "get-url", "--push", "--", remote)
    git = repo.user.using({"remote.colony-push.url": url})
    listed = git.text("ls-remote", "--symref", "colony-push", "HEAD", "refs/heads/*")
    heads = {ref: commit for commit, ref in re.findall(r"^(\w+)\trefs/heads/(.+)", listed, re.M)}
    default = next(iter(re.findall(r"^ref: refs/heads/(.+)\tHEAD", listed, re.M)), None)
    base = base or default
    if name in (base, default):
        raise ColonyError(
            f"The plan lands on {name} itself, so a push would skip the pull request.",
            f"Push it under another name: git push {remote} {name}:colony-work",
        )
    if base is None or base not in heads:
        raise ColonyError(
            f"{remote} has no branch {base or 'to merge into'}.",
            "Push that branch first, or choose another with --base.",
        )
    if repo.resolve(heads[base]) and repo.is_ancestor(tip, heads[base]):
        raise ColonyError(f"Everything that landed is already in {base} on {remote}.")
    return base


def _push(repo: Repo, remote: str, tip: str, name: str) -> None:
    try:
        repo.push(remote, tip, name)
    except GitError as error:
        if "[rejected]" not in error.cause:
            raise
        raise ColonyError(
            f"{name} on {remote} has commits that are not here, and Colony never forces a push.",
            f"Merge them first: git switch {name} && git pull --no-rebase {remote} {name}",
        ) from error


def _title(paths: ProjectPaths, plan: Plan) -> str:
    goal = paths.checkout / plan.goal_file
    return (goal.is_file() and read_goal(goal).title) or one_line(plan.branch_name)


def _replaced(old: str, new: str) -> str:
    """What a person wrote around the report stays."""
    before, _, rest = old.partition(START)
    after = rest.rpartition(END)[2] if END in rest else ""
    return f"{before.rstrip()}\n\n{new}{after}".strip()


@dataclass(frozen=True)
class Gh:
    paths: ProjectPaths
    repository: str | None

    def open_request(self, branch: str) -> dict[str, Any] | None:
        fields = "number,url,body,baseRefName,isDraft,isCrossRepository"
        listed = self.pr("list", f"--head={branch}", "--state=open", f"--json={fields}")
        # A fork may have a branch of the same name.
        return next((one for one in json.loads(listed) if not one["isCrossRepository"]), None)

    def pr(self, *arguments: str, stdin: str = "") -> str:
        where = [f"--repo={self.repository}"] if self.repository else []
        try:
            done = subprocess.run(
                ["gh", "pr", *arguments, *where],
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
            raise ColonyError(f"`gh pr {arguments[0]}` did not finish in {SECONDS} s.") from error
        if done.returncode == _NO_LOGIN or (done.returncode and "HTTP 401" in done.stderr):
            raise ColonyError("gh is not logged in.", "Run `gh auth login`.")
        if done.returncode:
            said = clip(strip_controls(done.stderr).strip(), 2000)
            raise ColonyError(f"`gh pr {arguments[0]}` failed:\n{said}")
        return done.stdout
