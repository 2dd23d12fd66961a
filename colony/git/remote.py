"""The remote that `colony pr` pushes to: choosing it, checking the base branch, and pushing."""

import re
import shutil
import subprocess
from urllib.parse import urlsplit

from colony.errors import ColonyError
from colony.git.history import shared_point
from colony.git.repo import Repo
from colony.git.run import GitError
from colony.text import join_first


def choose_remote(repo: Repo, asked: str | None) -> str:
    """Returns the remote that was asked for, or else the only one, or else origin."""
    remotes = repo.user.text("remote").split()
    if not remotes:
        raise ColonyError("This repository has no remote.", "Add one: git remote add origin URL")
    name = asked or (remotes[0] if len(remotes) == 1 else "origin")
    if name not in remotes:
        raise ColonyError(
            f"There is no remote {name}.", f"Choose with --remote: {join_first(remotes)}."
        )
    return name


def hosted_name(repo: Repo, remote: str) -> str | None:
    """Returns a remote as HOST/OWNER/NAME, without any password. None for a local path."""
    url = repo.user.text("remote", "get-url", "--", remote)
    address = urlsplit(re.sub(r"^([^/:]+):(?!//)/?", r"ssh://\1/", url))
    host = address.hostname
    if host and address.scheme == "ssh" and shutil.which("ssh"):  # it may be an alias
        settings = subprocess.run(
            ["ssh", "-G", "--", host], input="", capture_output=True, text=True
        )
        if found := re.search(r"^hostname (?:ssh\.(?=github\.com))?(.+)", settings.stdout, re.M):
            host = found[1]
    return host and f"{host}/{address.path.strip('/').removesuffix('.git')}"


def checked_base(
    repo: Repo, remote: str, name: str, tip: str, base: str | None
) -> tuple[str, bool]:
    """Returns the branch to merge into, and whether it has commits that the tip lacks.

    That branch is `base`, or else the remote's default. Raises if the remote lacks it, if it is the
    branch to push, or if it has the tip already.
    """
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
    fetched = repo.resolve(heads[base])
    if fetched and shared_point(repo, tip, fetched) == tip:
        raise ColonyError(f"Everything that landed is already in {base} on {remote}.")
    return base, not (fetched and repo.is_ancestor(fetched, tip))


def push_branch(repo: Repo, remote: str, tip: str, name: str) -> None:
    """Pushes a commit to a branch of the remote, never by force."""
    try:
        repo.push(remote, tip, name)
    except GitError as error:
        if "[rejected]" not in error.cause:
            raise
        raise ColonyError(
            f"{name} on {remote} has commits that are not here, and Colony never forces a push.",
            f"Merge them first: git switch {name} && git pull --no-rebase {remote} {name}",
        ) from error
