"""How large a plan and its texts may be."""

from colony.errors import ColonyError
from colony.files import MB
from colony.plan.areas import tidy
from colony.text import one_line

PLAN_BYTES = 100 * MB
REQUEST_BYTES = 4 * MB
BATCH_COMMANDS = 5_000
BATCH_READS = 20
TITLE_BYTES = 500
TEXT_BYTES = 20_000
"""A comment, reason, subtask or piece of evidence."""
DESCRIPTION_BYTES = 100_000
SIGNAL_BYTES = 2_000
PATH_BYTES = 1_000
LIST_ITEMS = 200
"""The subtasks or paths of one task, and the parts of one split."""


def checked(text: str, what: str, limit: int = TEXT_BYTES, *, required: bool = True) -> str:
    """Returns the text, or raises if it is not UTF-8, too long, or empty though `required`."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise ColonyError(f"The {what} is not UTF-8 text.") from error
    if size > limit:
        raise ColonyError(f"The {what} is {size:,} bytes; the limit is {limit:,}.", "Shorten it.")
    if required and not text.strip():
        raise ColonyError(f"The {what} is empty.")
    return text


def checked_title(text: str) -> str:
    """Returns the title on one line, or raises if it cannot be stored."""
    return " ".join(checked(text, "title", TITLE_BYTES).split())


def checked_path(path: str) -> str:
    """Returns the tidied path, or raises if it cannot be stored. An empty one stays empty."""
    path = tidy(checked(path, "path", PATH_BYTES, required=False))
    if path and f"{path}/".startswith(("../", "/")):
        raise ColonyError(
            f"The path {one_line(path, 100)} is outside the repository.",
            "Give it from the top, such as src/app.py.",
        )
    return path


def check_count(number: int, what: str, limit: int = LIST_ITEMS) -> None:
    """Raises if there are more than `limit` of something."""
    if number > limit:
        raise ColonyError(f"That makes {number:,} {what}; the limit is {limit:,}.")
