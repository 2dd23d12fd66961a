"""What is learned from a history and from commitlint's settings, and the subjects that follow."""

import json
import random

import pytest

from colony.gate.messages.commitlint import with_commitlint
from colony.gate.messages.convention import Convention, Subject, learn, read_history
from colony.gate.messages.subjects import Draft, needs_subject, write_subject
from colony.git.message import commit_message, split_subject
from colony.git.repo import Repo
from tests.support.repos import commit, git

TYPED = ["feat(parser): read signs (#12)", "fix: round down", "tests: cover zero", "Oops"] * 4
AREAS = ["net/http: close idle connections", "all: fix typos", "docs: add a page"] * 4
CODE = ["src/parser/signs.py", "tests/test_signs.py"]
UNDONE = "1" * 40


class Files(dict):
    read = dict.get


def subject(convention, title, paths=CODE, branch="", **fields):
    return write_subject(convention, Draft(title, paths, **fields), branch)[0]


@pytest.mark.parametrize(
    ("history", "title", "paths", "expected"),
    [
        (TYPED, "Accept a plus sign.", CODE, "feat(parser): accept a plus sign"),
        (TYPED, "fix!: Keep the sign", CODE, "fix!: keep the sign"),
        (TYPED, "Feature: HTTP headers", ["a.py"], "feat: HTTP headers"),
        (TYPED, "parser: fix the sign", ["a.py"], "fix(parser): fix the sign"),
        (TYPED, "Follow up: keep it", ["a.py"], "feat: follow up: keep it"),
        (TYPED, "Test the goal end to end", ["tests/test_a.py"], "tests: test the goal end to end"),
        (TYPED, "Simplify a.py", ["a.py"], "refactor: simplify a.py"),
        (TYPED, "Repair tests", ["a.py"], "fix: repair tests"),
        (TYPED, "Explain signs", ["README.md"], "docs: explain signs"),
        (AREAS, "Retry once", ["src/net/http/client.go"], "net/http: retry once"),
        (AREAS, "Retry once", ["mail/a.go", "mail/b.go"], "mail: retry once"),
        (AREAS, "Retry once", ["mail/a.go", "dns/b.go"], "all: retry once"),
        (AREAS, "Fix: a retry is lost", ["mail/a.go"], "mail: fix: a retry is lost"),
        (AREAS, "feat(dns): retry once", CODE, "dns: retry once"),
        (["[cli] Add a flag", "[core] Fix it"] * 6, "add one", ["cli/a.py"], "[cli] Add one"),
        (["✨ Add a flag", "🐛 Fix it"] * 6, "Fix the sign", CODE, "🐛 Fix the sign"),
        ([":memo: Add a page", ":bug: Fix it"] * 6, "Add signs", CODE, ":sparkles: Add signs"),
        (["🐞 fix: round down", "🚚 perf: cache"] * 6, "Fix signs", CODE, "🐞 fix: fix signs"),
        (["add a flag", "fix the build"] * 6, "Add signs", CODE, "add signs"),
        (["Add a flag", "Fix the build"] * 6, "add signs", CODE, "Add signs"),
        (["Add a flag", "Fix the build"] * 6, "parse_sign takes text", CODE, None),
        (["Add a flag", "fix: the build", "Start"], "feat: whatever.", CODE, None),
        ([], "add: Signs.", CODE, None),
    ],
)
def test_a_title_is_brought_into_the_form_of_the_history(history, title, paths, expected):
    convention = learn(history)
    assert subject(convention, title, paths) == (expected or title)
    assert subject(convention, expected or title, paths) == (expected or title)


def test_a_ticket_is_taken_from_the_title_the_branch_or_the_body_and_never_made_up():
    convention = learn(["[PAY-1] Add cards", "[PAY-22] Fix refunds"] * 6)
    assert subject(convention, "PAY-7: add cash") == "[PAY-7] Add cash"
    assert subject(convention, "Add cash", branch="colony/pay-8-cash") == "[PAY-8] Add cash"
    assert subject(convention, "Add cash", body="Refs: PAY-9") == "[PAY-9] Add cash"
    assert subject(convention, "Read UTF-8") == "Read UTF-8"
    assert subject(convention, "SHA-256 sums", branch="pay-8") == "[PAY-8] SHA-256 sums"
    assert subject(convention, "OPS-2: add sums", branch="pay-8") == "[OPS-2] Add sums"


def test_a_long_title_is_no_subject_whatever_the_history():
    title = f"Fix: {'the sign is lost ' * 11}"
    assert write_subject(Convention(), Draft(title)) == (f"{title[:98]}…", True)
    assert needs_subject(Convention(), title) and needs_subject(learn(TYPED), title.lower()[:80])
    assert subject(Convention(), f"Call `f({'a, ' * 40})`").endswith(" a…`")
    assert commit_message("符" * 90, "", {}) == f"{'符' * 90}\n"


@pytest.mark.parametrize(
    ("history", "landed", "revert", "merge"),
    [
        ([], "Add signs", 'Revert "Add signs"', "Merge main"),
        (TYPED, "feat(cli)!: add signs", "revert: feat(cli)!: add signs", "chore: merge main"),
        (AREAS, "dns: retry", 'dns: revert "retry"', "all: merge main"),
        (["✨ Add a flag"] * 3, "✨ Add signs", '⏪️ Revert "Add signs"', "🔀 Merge main"),
    ],
)
def test_reverts_and_merges_say_what_they_are(history, landed, revert, merge):
    assert subject(learn(history), landed, reverts=UNDONE) == revert
    assert subject(learn(history), "Merge main", [], is_merge=True) == merge


def test_the_line_for_agents_has_the_form_and_examples():
    convention = learn(TYPED)
    assert convention.describe() == (
        "Commit subjects here read `type(scope): text` (at most 72 characters; types: feat, fix, "
        'tests; scope optional; scopes: parser), like "feat(parser): read signs" or '
        '"fix: round down".'
    )
    assert needs_subject(convention, "Add signs") and not needs_subject(convention, "perf: cache")
    assert not Convention().describe() and not needs_subject(Convention(), "Add signs")


def test_bots_releases_and_colony_set_no_example(repo):
    commit(repo, {"a": "1"}, "fix: by a person")
    commit(repo, {"a": "2"}, "Add signs\n\nColony-Iteration: 1")
    commit(repo, {"a": "3"}, "v1.2.0")
    git(repo, "commit", "--allow-empty", "-mBump x", "--author=dependabot[bot] <b@b.invalid>")
    history = read_history(Repo(repo, repo / ".git"), "HEAD")
    assert [message.strip() for message in history] == ["fix: by a person", "Start"]


RULES = {
    "type-enum": [2, "always", ["new", "fix", "chore"]],
    "scope-enum": [2, "always", ["core", "parser"]],
    "scope-empty": [2, "never"],
    "header-max-length": [2, "always", 40],
    "body-max-line-length": [0],
}
SETTINGS = {"extends": ["@commitlint/config-conventional"], "rules": RULES}
SCRIPT = """export default {
\textends: ['@commitlint/config-conventional'], // see https://example.invalid
\trules: {
\t\t// 'scope-empty': [2, 'always'],
\t\t'type-enum': [RuleConfigSeverity.Error, 'always', [
\t\t\t'new', // it's a feature
\t\t\t'fix', 'chore',
\t\t]],
\t\t"scope-enum": [2, "always", ["core", "parser"]], 'scope-empty': [2, 'never'],
\t\t'header-max-length': [2, 'always', 40], 'body-max-line-length': [RuleConfigSeverity.Disabled],
\t},
}"""


@pytest.mark.parametrize(
    "files",
    [
        {".commitlintrc": json.dumps(SETTINGS, indent="\t")},
        {"package.json": json.dumps({"commitlint": SETTINGS})},
        {"commitlint.config.ts": SCRIPT},
    ],
)
def test_commitlint_outranks_the_history(files):
    convention = with_commitlint(learn(AREAS), Files(files))
    assert subject(convention, "fix(other): README says so") == "fix(parser): `README` says so"
    assert subject(convention, "fix: a", ["b.py"], reverts=UNDONE) == 'chore(core): revert "fix: a"'
    long = "new(core): accept a sign before any number at all"
    assert write_subject(convention, Draft(long)) == ("new(core): accept a sign before any…", True)
    assert convention.line_limit == 100, "the footer's, which may begin anywhere in the body"


@pytest.mark.parametrize(
    ("rule", "title", "expected"),
    [
        ("'type-enum': [2, 'always', [...usual, 'wip']]", "Add signs", "feat: add signs"),
        ("'type-enum': [0]", "README: explain signs", "feat: `README`: explain signs"),
        (
            "'subject-case': [2, 'always', 'lower-case']",
            "Add readList() to `Args` (Beta)",
            "feat: add `readList()` to `Args` (beta)",
        ),
    ],
)
def test_a_changed_rule_spoils_no_type_and_no_name(rule, title, expected):
    script = f"export default {{extends: ['@commitlint/config-conventional'], rules: {{{rule}}}}}"
    convention = with_commitlint(Convention(), Files({"commitlint.config.js": script}))
    assert subject(convention, title) == expected


def test_fenced_code_and_tables_are_not_wrapped():
    body = f"```\n{'call(a, b) ' * 8}end\n```\n\n{'| a cell ' * 9}|"
    assert commit_message("Add a", body, {}) == f"Add a\n\n{body}\n"


@pytest.mark.parametrize(
    "text", ["", "{", "rules: [1]", "rules: {scope-enum: [2, always, x], a: 1}"]
)
def test_settings_that_cannot_be_read_change_nothing(text):
    assert with_commitlint(learn(TYPED), Files({".commitlintrc": text})) == learn(TYPED)


def test_any_title_and_body_keep_to_the_rules():
    rules = {"extends": "@commitlint/config-conventional"}
    convention = with_commitlint(Convention(), Files({".commitlintrc": json.dumps(rules)}))
    words = [
        "Add",
        "fix:",
        "URL",
        "feat(a)!:",
        "✨",
        "[x]",
        "AB-1",
        ".",
        "É",
        "x" * 150,
        "\n   ",
        "",
    ]
    words += ["Signed-off-by: me", "\n", "🙂" * 40, "'"]
    chance = random.Random(1)
    for _ in range(500):
        title, body = (" ".join(chance.choices(words, k=chance.randrange(9))) for _ in range(2))
        line = subject(convention, title)
        parts = Subject.parse(line)
        assert parts.label in convention.types and parts.text and not parts.text[0].isupper(), title
        assert len(line.encode("utf-16-le")) <= 200 and not line.endswith("."), title
        rows = commit_message(line, body, {}, convention.width, convention.line_limit).splitlines()
        assert max(map(len, rows)) <= 100 and not any(row.startswith("Signed") for row in rows)


def test_an_authors_subject_is_the_last_one_outside_code():
    text = "Subject: a\n\nWhy.\n\n**Subject:** `fix: b`\n```\nSubject: Hello\n```"
    assert split_subject(text) == ("fix: b", "Why.\n\n```\nSubject: Hello\n```")
