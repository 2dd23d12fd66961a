"""What a renderable looks like to a person."""

import io

from rich.console import Console


def screen(renderable, **options):
    console = Console(file=io.StringIO(), **{"width": 80} | options)
    console.print(renderable, crop=False)
    return console.file.getvalue()


def drawn(renderable):
    """Its words, however they were wrapped."""
    return " ".join(screen(renderable).split())
