"""The entry point, and the one place where an error becomes a message and an exit code."""

import os
import sys

from colony import __version__
from colony.errors import ColonyError
from colony.text import plain

BUG = 70
INTERRUPTED = 130
CLOSED_PIPE = 141


def main() -> None:
    try:
        try:
            _run(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(CLOSED_PIPE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (ColonyError, OSError) as error:
        sys.exit(plain(f"colony: {error}"))
    except Exception:
        import traceback

        print(plain(traceback.format_exc()), file=sys.stderr)
        print(f"This is a bug in Colony {__version__}. Please report it.", file=sys.stderr)
        sys.exit(BUG)


def _run(arguments: list[str]) -> None:
    # Agents call `colony plan` all night, so it loads none of the other commands.
    if arguments[:1] == ["plan"]:
        from colony.cli.plan import app as plan

        plan(arguments[1:], prog_name="colony plan")
    else:
        from colony.cli.app import app

        app(arguments, prog_name="colony")
