"""A whole run in a project whose hook wants Conventional Commits."""

import pytest

from tests.support.colonies import BRANCH
from tests.support.repos import write

HOOK = "#!/bin/sh\nhead -1 \"$1\" | grep -qE '^(feat|fix|test|chore): [a-z]'\n"


@pytest.mark.slow
def test_agents_are_told_the_convention_where_they_must_choose(colony):
    write(colony.path, {".git/hooks/commit-msg": HOOK})
    (colony.path / ".git/hooks/commit-msg").chmod(0o755)
    colony.agent("""
        told 'read `type(scope): text`' && touch "$SHARED/told-$COLONY_ROLE$COLONY_TASK"
        on bootstrap && colony plan create --title "feat: count apples" &&
            exec colony plan create --title "Keep pears"
        on T-002 && told 'Subject: ...' && printf 'Subject: fix: keep pears\\n\\nThey were lost.\\n'
        on validator && echo true > tests/whole.sh
    """)
    colony.build()

    assert colony.git("log", "--format=%s", f"main..{BRANCH}").splitlines() == [
        "test: test the goal end to end",
        "fix: keep pears",
        "feat: count apples",
    ]
    told = {path.name.removeprefix("told-") for path in colony.shared.glob("told-*")}
    assert told == {"bootstrap", "implementerT-002", "validator"}
