"""Finds secrets that a change adds to a file, and describes them without repeating them."""

import re
from collections.abc import Sequence

_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-(?!-)){0,200}?[\w+/]{40}",
    "an AWS access key": r"A[KS]IA[A-Z2-7]{16}\b",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an Anthropic key": r"sk-ant-[\w-]{32,}",
    "an OpenAI key": r"sk-(?:proj|svcacct|admin)-[\w-]{32,}|sk-[A-Za-z0-9]{48}",
    "a Google API key": r"AIza[\w-]{35}",
    "a Slack token": r"xox[abprs]-\d+-[\w-]{16,}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
}
_PLACEHOLDER = re.compile(r"EXAMPLE|[xX0]{12}")


def find_leak(old: str, new: str, secrets: Sequence[str], *, shapes: bool) -> str | None:
    """`secrets` are this machine's own; with `shapes`, anything that looks like a key counts."""
    for secret in secrets:
        if secret and secret in new and secret not in old:
            return f"a secret copied from this machine, on line {_line(new, new.index(secret))}"
    for what, shape in _SHAPES.items() if shapes else ():
        for match in re.finditer(shape, new):
            # In the middle of a word it is chance, as in an embedded image.
            inside = new[max(match.start() - 1, 0) : match.start()].isalnum()
            if not inside and not _PLACEHOLDER.search(match[0]) and match[0] not in old:
                return f"what looks like {what}, on line {_line(new, match.start())}"
    return None


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
