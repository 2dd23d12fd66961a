"""The words for files that a turn wrote and that cannot land."""

import shlex

from colony.plan.models import LeftOut
from colony.text import join_first, plural


def left_out_text(left: LeftOut) -> str:
    """Names the files, as the object of "wrote", and those of them that are not saved."""
    shown = left.files[:5]
    more = f" and {left.total - len(shown):,} more" if left.total > len(shown) else ""
    names = join_first(left.unsaved)
    unsaved = f" Not saved, for their size or a secret in them: {names}." if names else ""
    return (
        f"{plural(left.total, 'file')} that cannot land, being ignored by git or inside a "
        f"submodule: {', '.join(shown)}{more}.{unsaved}"
    )


def restore_command(left: LeftOut) -> str:
    """Returns the command that writes the files into a checkout. It fails rather than overwrite."""
    return f"git diff-tree -p --binary {shlex.quote(left.ref)} | git apply --whitespace=nowarn"
