"""What a job's own git commands see of the user's repository and settings: no way to log in."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from colony.credentials import credentials_in, without_credentials
from colony.files import write_atomic
from colony.git import config
from colony.git.repo import Repo

_GLOBAL_SETTINGS = ("user.name", "user.email", "init.defaultbranch", "safe.", "filter.")
_HOST = re.compile(r"(?:\w+://)?(?:[^/@]*@)?([\w.-]+)")
_SHARED = """objects refs packed-refs reftable logs info shallow worktrees modules lfs HEAD"""


def global_settings(repo: Repo) -> str:
    """Returns a job's `~/.gitconfig`: who the user is, and what they ignore and filter."""
    settings = {k: value for k, value in repo.config.items() if k.startswith(_GLOBAL_SETTINGS)}
    settings |= {"core.excludesFile": str(_excludes_file(repo))}
    # An empty helper cancels those of the system's settings, such as the Keychain's.
    return config.text(settings | {"credential.helper": ""})


def borrowed_files(repo: Repo) -> list[Path]:
    """Returns the files outside the git directory that git reads for this repository."""
    paths = [_excludes_file(repo)]
    with suppress(OSError):
        alternates = (repo.git / "objects/info/alternates").read_text().splitlines()
        paths += [repo.git / "objects" / line for line in alternates if line]
    return paths


def git_directories(repo: Repo, submodules: Iterable[str]) -> list[Path]:
    """Returns the git directories of the repository and of its submodules."""
    places = (repo.checkout / path / ".git" for path in submodules)
    stored = (repo.git / "modules" / path for path in submodules)
    return [repo.git, *(git for git in (*places, *stored) if (git / "HEAD").is_file())]


def credential_files(git: Path) -> list[Path]:
    """Returns the files at the top of a git directory that hold a password or a token."""
    files = [*git.glob("config*"), *git.glob("*credential*"), *git.glob("worktrees/*/config*")]
    return [file for file in files if file.is_file() and credentials_in(_read(file))]


def common_directory(repo: Repo) -> Path:
    """Returns the git directory for a job's worktree to share.

    If the repository's settings hold a credential, they are hidden. It is then a directory of
    links, with a copy of the settings that holds none.
    """
    settings = _read(repo.git / "config")
    if not credentials_in(settings):
        return repo.git
    common = repo.git / "colony" / "common"
    common.mkdir(parents=True, exist_ok=True)
    for name in _SHARED.split():
        with suppress(FileExistsError):
            (common / name).symlink_to(f"../../{name}")
    write_atomic(common / "config", os.fsencode(without_credentials(settings)), durable=False)
    return common


def remote_hosts(repo: Repo) -> frozenset[str]:
    """Returns the hosts of the repository's remotes."""
    urls = (url for key, url in repo.config.items() if re.fullmatch(r"remote\..*\.(push)?url", key))
    return frozenset(host[1] for url in urls if (host := _HOST.match(url)))


def committed(repo: Repo, tree: str, values: Iterable[str]) -> frozenset[str]:
    """Returns those of the values that stand in a text file of the tree."""
    if not (lines := [value for value in values if "\n" not in value]):
        return frozenset()
    search = ("grep", "-FIoh", "--no-line-number", "--no-column", "--no-color", "-f", "-", tree)
    found = repo.store.run(*search, stdin=os.fsencode("\n".join(lines)), ok=(0, 1)).out
    return frozenset(os.fsdecode(found).splitlines())


def _excludes_file(repo: Repo) -> Path:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    return Path(os.path.expanduser(repo.config.get("core.excludesfile") or usual))


def _read(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
