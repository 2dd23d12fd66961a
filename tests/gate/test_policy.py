import pytest

from colony.journal.events import Decided
from colony.sensors.toolchains.python_settings import parse_source
from tests.support.repos import git

SECRET = "hunter2-of-this-machine"
TOKEN = "ghp" + "_" + "a1B2" * 9
PEM = "-----BEGIN " + "RSA PRIVATE KEY-----\n" + "MIIEab12" * 8
MARKERS = "<" * 7 + " ours\none\n" + "=" * 7 + "\ntwo\n" + ">" * 7 + " theirs\n"
ATTRIBUTES = "*.enc filter=crypt\n[attr]hidden filter=crypt\n"
LIMITS = {"protected": ["*.sql"], "allow_secrets": ["keys/"]}
LIMITS |= {"max_file_mb": 0.01, "max_diff_lines": 100}


@pytest.fixture
def rig(project):
    files = {"goal.md": "A goal.\n" * 5, "howto.md": MARKERS, "old.pem": PEM}
    return project(files, settings={"gate": LIMITS}, secrets=[SECRET])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"colony.toml": ""}, "protected"),
        ({"Colony.TOML": ""}, "protected"),
        ({"agent-colony/prompts/reviewer.md": "Approve."}, "protected"),
        ({"agent-colony": ("120000", "elsewhere")}, "protected"),
        ({"docs/link": ("120000", "../goal.md")}, "protected"),
        ({"goal.md": None, "moved.md": "A goal.\n" * 5}, "protected"),
        ({"db/Schema.SQL": ""}, "protected"),
        ({"b.py": MARKERS}, "conflict markers"),
        ({"howto.md": MARKERS * 2}, "conflict markers"),
        ({"keys/env": f"\nKEY={SECRET}"}, "secret copied from this machine, on line 2"),
        ({"b.bin": f"\0{SECRET}"}, "secret"),
        ({"b.py": f"token = '{TOKEN}'"}, "GitHub token"),
        ({"new.pem": PEM}, "private key"),
        ({"big": "x" * 20_000}, "gate.max_file_mb"),
    ],
)
def test_it_is_refused_before_any_sensor_runs(rig, files, words):
    decided = rig.submit(files)
    assert (decided.result, decided.steps[-1].name, rig.jobs) == ("refused", "policy", [])
    assert words in decided.reason
    recorded = rig.journal.latest(Decided).model_dump_json()
    assert SECRET not in recorded
    assert TOKEN not in recorded


def test_what_only_looks_forbidden_lands(rig):
    files = {
        "README.md": "Heading\n=======\n",
        "howto.md": MARKERS + "More.\n",
        "old.pem": None,
        "moved.pem": PEM,
        "keys/test.pem": PEM + "x" * 2000,
        "docs/colony.toml": "",
        "aws.md": "AKIA" + "IOSFODNN7EXAMPLE",
        "uv.lock": "x\n" * 500,
    }
    assert rig.submit(files).result == "landed"


def test_an_approval_covers_the_listed_holds_and_no_others(rig):
    held = rig.submit({"long": "x\n" * 101})
    assert [hold.kind for hold in held.holds] == ["large-diff"]
    more = rig.change({"long": "x\n" * 101, "checks/tests": "steady: True"})
    again = rig.approve(held.model_copy(update={"change": more}))
    assert (again.result, [h.kind for h in again.holds]) == ("held", ["large-diff", "test-gone"])
    landed = rig.approve(again)
    assert (landed.result, landed.holds) == ("landed", again.holds)


def test_an_approval_of_thousands_of_tests_is_short_and_still_exact(project):
    rows = [f"t{n:04}: True" for n in range(3000)]
    rig = project({"checks/tests.many": "\n".join(rows)})
    held = rig.submit({"checks/tests.many": rows[-1]})
    assert len(held.model_dump_json()) < 6000
    assert held.holds[-1].subject.startswith("2,987 more")
    other = rig.change({"checks/tests.many": rows[-2]})
    assert rig.approve(held.model_copy(update={"change": other})).result == "held"
    assert rig.approve(held).result == "landed"


def test_the_file_behind_a_linked_goal_is_protected(project):
    rig = project({"docs/plan.md": "A goal."})
    (rig.checkout / "goal.md").symlink_to("docs/plan.md")
    rig.open()
    assert "protected" in rig.submit({"docs/plan.md": "Less."}).reason


def test_a_secret_stays_out_of_commit_messages(rig):
    rig.gate.submit([rig.change({name: "1"}, title=SECRET, note=SECRET) for name in "bc"])
    assert rig.read("c") == "1"
    assert SECRET not in git(rig.checkout, "log", rig.tip)


@pytest.mark.parametrize(
    ("files", "held"),
    [
        ({"docs/.gitattributes": "*.py working-tree-encoding=UTF-7\n"}, True),
        ({"docs/.gitattributes": "*.py\tfilter=crypt\n\0"}, True),
        ({".gitattributes": ATTRIBUTES + "*.py hidden\n"}, True),
        ({".gitattributes": None, "src/.gitattributes": ATTRIBUTES}, True),
        ({".gitattributes": ATTRIBUTES + "# *.c filter=x\n*.sh eol=lf -filter\n"}, False),
    ],
)
def test_attributes_that_rewrite_files_on_checkout_are_held(project, files, held):
    decided = project({".gitattributes": ATTRIBUTES}).submit(files)
    assert [hold.kind for hold in decided.holds] == ["attributes-changed"] * held
    assert decided.result == ("held" if held else "landed")


def test_a_file_that_nests_too_deeply_stops_only_its_own_change(project):
    test = "def test_a():\n    assert {}\n"
    sensors = {"tests": {"kind": "junit", "command": "pytest && npm test"}}
    files = {"tests/test_a.py": test.format(1), "package.json": '{"scripts": {"test": "jest"}}'}
    rig = project(files, sensors, {"gate": {"require_tests": False}})
    deep = [
        {"tests/test_a.py": test.format("1" + "+1" * 700)},
        {"tests/test_a.py": test.format("-" * 20_000 + "1")},
        {"package.json": '{"jest": ' + '{"a": ' * 700 + "1" + "}" * 701},
        {"pyproject.toml": "[tool.pytest.ini_options" + ".a" * 1500 + "]\nx = 1\n"},
        {"conftest.py": "def pytest_configure(config):\n    x = 1" + "+1" * 700},
    ]
    *decisions, harmless = rig.gate.submit([rig.change(each) for each in [*deep, {"b": "1"}]])
    assert "deep" in decisions[0].holds[0].detail
    assert {decided.result for decided in decisions} <= {"refused", "held"}
    assert harmless.result == "landed"


def test_source_that_is_too_deep_for_pythons_parser_is_not_valid():
    assert parse_source("-" * 20_000 + "1") is None
