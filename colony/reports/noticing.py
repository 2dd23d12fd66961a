"""Describes what the tests notice of a change that landed."""

from colony.plan.models import Noticing
from colony.text import join_first, plural


def noticing_facts(found: Noticing | None) -> list[str]:
    """Returns short phrases on what the tests notice; none for no code, or with no check."""
    if found is None:
        return []
    facts = []
    if found.noticed:
        facts.append(f"tests notice {plural(len(found.noticed), 'function')}")
    if found.unnoticed:
        facts.append(f"no test notices {join_first(found.unnoticed)}")
    if untried := len(found.untried) + found.unlisted:
        facts.append(f"{plural(untried, 'function')} not tried")
    if found.fails_without:
        facts.append("its tests fail without it")
    elif found.fails_without is False and not found.noticed:
        facts.append("its tests pass without it")
    if found.other_languages:
        endings = join_first(found.other_languages)
        if found.fails_without is None:
            facts.append(f"no test was seen to notice its {endings} code")
        facts.append(f"functions in {endings} files are not tried")
    return facts
