"""The optional parts of Colony, and what to say when one is not installed."""

from importlib.util import find_spec
from typing import Literal

from colony.errors import ColonyError

Extra = Literal["watch", "serve", "mcp", "notify", "cluster"]

MODULES: dict[Extra, tuple[str, ...]] = {
    "watch": ("textual",),
    "serve": ("starlette", "uvicorn"),
    "mcp": ("mcp",),
    "notify": ("apprise",),
    "cluster": ("distributed",),
}
NOT_IN_THE_INSTALLER = ("cluster",)


def require(extra: Extra) -> None:
    """Raises unless the extra is installed. It imports nothing."""
    if missing := [name for name in MODULES[extra] if find_spec(name) is None]:
        installer = "" if extra in NOT_IN_THE_INSTALLER else "`./install.sh`, or "
        raise ColonyError(
            f"This needs Colony's `{extra}` extra ({', '.join(missing)}), which is not installed.",
            f'In a clone of Colony, run {installer}`pip install ".[{extra}]"`.',
        )
