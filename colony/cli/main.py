"""The entry point, and the one place where an error becomes a message and an exit code."""

import atexit
import gc
import io
import os
import sys

from colony import __version__
from colony.errors import ColonyError
from colony.text import strip_controls

BUG = 70
INTERRUPTED = 130
CLOSED_PIPE = 141

SHORT_COMMANDS = ("plan", "status", "log", "explain", "report", "triage", "zones", "gaps")
LIVE_COMMANDS = ("watch", "serve", "mcp")


def main() -> None:
    """Runs the command in `sys.argv`, and turns any error into a message and an exit code."""
    if sys.stdout is None:  # started with `>&-`, as some service managers do
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    _accept_any_text()
    _tune_garbage_collector(sys.argv[1] if sys.argv[1:] else "")
    try:
        try:
            _run(sys.argv[1:])
        except SystemExit as ending:
            # Typer and Rich catch a closed pipe themselves, and exit as if the command had failed.
            if isinstance(ending.__context__, BrokenPipeError):
                raise ending.__context__ from None
            raise
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(CLOSED_PIPE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (ColonyError, OSError) as error:
        sys.exit(strip_controls(f"colony: {error}"))
    except RecursionError:
        sys.exit(
            "colony: A file of the project is nested too deeply to be read.\n"
            "Look for a manifest or a tool's settings with hundreds of levels, and flatten it."
        )
    except Exception:
        import traceback

        print(strip_controls(traceback.format_exc()), file=sys.stderr)
        print(f"This is a bug in Colony {__version__}. Please report it.", file=sys.stderr)
        sys.exit(BUG)


def _accept_any_text() -> None:
    """Uses UTF-8 in an ASCII locale, and prints as an escape what a stream cannot encode.

    Python fixes its encoding of arguments, file names and streams as it starts, so it starts again.
    An option does that, as a variable would also reach the project's own programs.
    """
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _tune_garbage_collector(command: str) -> None:
    """Turns the collector off for a short command, and runs it seldom for a live view.

    A plan is many objects and no garbage, so searching them would double a large plan's time.
    """
    if command in SHORT_COMMANDS:
        gc.disable()
        atexit.register(gc.freeze)
    elif command in LIVE_COMMANDS:
        gc.set_threshold(200_000)


def _run(arguments: list[str]) -> None:
    # Agents call `colony plan` all night, so it loads none of the other commands.
    if arguments[:1] == ["plan"]:
        from colony.cli.plan import app as plan

        plan(arguments[1:], prog_name="colony plan")
    else:
        from colony.cli.app import app

        app(arguments, prog_name="colony")
