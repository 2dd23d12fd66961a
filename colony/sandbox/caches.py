"""Points package managers at caches that a job may write."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from colony.sensors.toolchains.registry import TOOLCHAINS, declared


def redirect_caches(env: dict[str, str], cache: Path) -> None:
    """Points package managers at `cache`, since the home folder cannot be written."""
    for toolchain in TOOLCHAINS:
        toolchain.redirect_other_caches(env, cache)
    for each in declared(lambda t: t.package_caches):
        if each.settings:
            usual = Path(env.get(each.variable) or Path.home() / f".{each.folder}")
            _link(usual, cache / each.folder, each.settings)
        env.pop(each.variable.upper(), None)
        env[each.variable] = str(cache / each.folder)
    env["XDG_CACHE_HOME"] = str(cache / "xdg")


def _link(source: Path, target: Path, names: Sequence[str]) -> None:
    if target.is_symlink():  # Jobs write the cache, and Colony does not follow where they point.
        return
    for name in names:
        if (source / name).exists():
            with suppress(FileExistsError):
                target.mkdir(exist_ok=True)
                (target / name).symlink_to(source / name)
