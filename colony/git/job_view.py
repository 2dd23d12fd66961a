"""What a job's own git commands see of the user's repository and settings: no way to log in."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from colony.credentials import credentials_in, without_credentials
from colony.files import write_atomic
from colony.git import config
from colony.git.repo import Repo

_GLOBAL_SETTINGS = ("user.name", "user.email", "init.defaultbranch", "safe.", "filter.")
_CERTIFICATES = re.compile(r"http\.(.*\.)?sslca(info|path)")
_CONNECTION = re.compile(r"http\.(.*\.)?(sslverify|sslbackend|proxy)")
_HOST = re.compile(r"(?:\w+://)?(?:[^/@]*@)?([\w.-]+)")
_SHARED = """objects refs packed-refs reftable logs info shallow worktrees modules lfs HEAD"""


def global_settings(repo: Repo) -> str:
    """Returns a job's `~/.gitconfig`: the user's name, filters, ignore file and way to connect."""
    settings = {k: value for k, value in repo.config.items() if k.startswith(_GLOBAL_SETTINGS)}
    settings |= {name: str(path) for name, path in _named_files(repo).items()}
    settings |= {k: value for k, value in repo.config.items() if _CONNECTION.fullmatch(k)}
    if os.environ.keys() & {"HTTPS_PROXY", "https_proxy"}:
        settings.pop("http.proxy", None)  # It would beat the variable, which a sandbox replaces.
    # An empty helper cancels those of the system's settings, such as the Keychain's.
    return without_credentials(config.text(settings | {"credential.helper": ""}))


def borrowed_files(repo: Repo) -> list[Path]:
    """Returns the files outside the git directory that git reads for this repository."""
    stores = [repo.git / "objects"]
    for store in stores:  # Grows by those that each borrows from.
        lines = _read(store / "info/alternates").splitlines()
        stores += [path for line in lines if (path := (store / line).resolve()) not in stores]
    return [*_named_files(repo).values(), *stores[1:]]


def git_directories(repo: Repo, submodules: Iterable[str]) -> list[Path]:
    """Returns the git directories of the repository, and of the submodules that keep their own."""
    places = (repo.checkout / path / ".git" for path in submodules)
    return [repo.git, *(git for git in places if (git / "HEAD").is_file())]


def credential_files(git: Path) -> list[Path]:
    """Returns the settings files with a password or a token, of a git directory and its modules."""
    patterns = ("config*", "*credential*", "worktrees/*/config*")
    files = (file for each in _with_modules(git) for glob in patterns for file in each.glob(glob))
    return [file for file in files if file.is_file() and credentials_in(_read(file))]


def common_directory(repo: Repo) -> Path:
    """Returns the git directory for a job's worktree to share.

    That is the repository's own, unless its settings hold a credential and are therefore hidden. It
    is then a directory of links, with a copy of the settings that holds no credential.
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


def _with_modules(git: Path) -> Iterator[Path]:
    """Yields a git directory, and those of its submodules at any depth."""
    yield git
    for folder, inner, files in os.walk(git / "modules"):
        if "HEAD" in files:
            inner.clear()
            yield from _with_modules(Path(folder))


def _named_files(repo: Repo) -> dict[str, Path]:
    """Returns the real paths of the ignore file and the certificate authorities, by setting."""
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    names = {"core.excludesFile": repo.config.get("core.excludesfile") or usual}
    names |= {k: value for k, value in repo.config.items() if value and _CERTIFICATES.fullmatch(k)}
    return {k: (repo.checkout / os.path.expanduser(name)).resolve() for k, name in names.items()}


def _read(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
