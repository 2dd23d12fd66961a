"""What the turns of a task add up to in its commit's message."""

import subprocess

import pytest

from colony.git.message import commit_message, revise, shorten, split_subject

FIRST = "Parse signs.\n\nBREAKING CHANGE: `parse` now\nreturns an int.\nCloses #12, #13"


def after(*turns):
    """Each turn is its last words, whether it edited, and whether it called the task done."""
    message = None
    for said, edited, done in turns:
        message = revise(message, said, edited=edited, done=done)
    return message.text


def trailers(message):
    command = ["git", "interpret-trailers", "--parse"]
    return subprocess.check_output(command, input=message, text=True).splitlines()


def test_a_repair_keeps_the_body_and_adds_its_footers():
    text = after(
        (FIRST, True, True),
        ("Resolved the merge conflict.\n\nFixes: ABC-7\ncloses #12", True, True),
        ("", True, True),
    )
    message = commit_message("Parse", text, {"Colony-Task": "T-001"})

    assert message == (
        "Parse\n\nParse signs.\n\nBREAKING CHANGE: `parse` now returns an int.\n\n"
        "Closes: #12\nCloses: #13\nFixes: ABC-7\nColony-Task: T-001\n"
    )
    assert trailers(message) == ["Closes: #12", "Closes: #13", "Fixes: ABC-7", "Colony-Task: T-001"]


@pytest.mark.parametrize(
    ("said", "subject"),
    [
        ("Mended.\nCommit message:\nNew.", "feat: parse"),
        ("Subject: feat: parse all\nMended.\nCommit message:\nNew.", "feat: parse all"),
        ("Mended.\nCommit message:\nSubject: feat: parse all\n\nNew.", "feat: parse all"),
    ],
)
def test_a_new_body_keeps_the_subject_unless_it_comes_with_one(said, subject):
    first, repair = "Subject: feat: parse\n\nOld.", "Subject: fix: resolve a conflict"
    text = after((first, True, True), (said, True, True), (repair, True, True))
    assert split_subject(text) == (subject, "New.")


@pytest.mark.parametrize(
    "said",
    [
        "Mended.\nCommit message:\nParse all signs.",
        "Mended.\n\n**Commit message:** Parse all signs.",
        "## Commit message:\n```text\nParse all signs.\n```",
    ],
)
def test_a_new_body_replaces_the_prose_and_no_footer(said):
    text = after((FIRST, True, True), (said, True, True))
    assert text.startswith("Parse all signs.\n\nBREAKING CHANGE: ") and text.endswith("#13")


def test_parts_of_the_work_add_up_and_a_mere_confirmation_adds_nothing():
    turns = [("Read it.", True, False), ("Print it.", True, False), ("Marked done.", False, True)]
    assert after(*turns) == "Read it.\n\nPrint it."


def test_a_long_message_loses_prose_before_footers():
    text = shorten(f"{'Many words. ' * 1000}\n\n{FIRST}", 500)
    assert len(text.encode()) <= 500 and text.endswith("an int.\nCloses: #12\nCloses: #13")


@pytest.mark.parametrize(
    "footer",
    [
        "Closes #1 and Signed-off-by: x",
        "BREAKING-CHANGE: a\nColony-Task: T-9\nSigned-off-by: x",
        f"BREAKING-CHANGE: {'a' * 54} Colony-Task: T-9",
        f"BREAKING CHANGE: {'a' * 54} --- Colony-Task: T-9",
        "```\nCloses #1\n```",
    ],
)
def test_a_footer_brings_no_other_trailer_along(footer):
    message = commit_message("Parse", f"Done.\n\n{footer}", {"Colony-Task": "T-001"})
    others = [each for each in trailers(message) if not each.startswith("BREAKING-CHANGE: a")]
    assert others == ["Colony-Task: T-001"] and "\nColony-Task: T-9" not in message
