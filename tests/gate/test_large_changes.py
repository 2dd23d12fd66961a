"""Changes of many files or many bytes: few processes, the right verdict, and short records."""

import subprocess

import pytest

from colony.git import blobs, changes, snapshot
from colony.git.run import Git
from colony.holds import parsing
from colony.plan.models import Change
from tests.support.repos import git

TOKEN = "ghp" + "_" + "a1B2" * 9
TEST = "def test_it():\n    assert run({0}) == {0}\n"
SMALL = {"gate": {"max_diff_lines": 100}}


def commit(rig, files):
    """A commit on the tip, made by one process. None deletes a file."""
    script = f"commit refs/draft\ncommitter T <t@example.invalid> 1 +0000\ndata 0\nfrom {rig.tip}\n"
    for path, text in files.items():
        script += (
            f"D {path}\n" if text is None else f"M 644 inline {path}\ndata {len(text)}\n{text}\n"
        )
    command = ["git", "fast-import", "--quiet", "--force"]
    subprocess.run(command, cwd=rig.checkout, input=script.encode(), check=True)
    return git(rig.checkout, "rev-parse", "refs/draft")


def submit(rig, files):
    change = Change(iteration=1, role="implementer", title="Many", commit=commit(rig, files))
    return rig.gate.submit([change])[0]


@pytest.fixture
def commands(monkeypatch):
    """The git commands that Colony runs."""
    seen, run = [], Git.run

    def counted(self, *args, **options):
        seen.append(args)
        return run(self, *args, **options)

    monkeypatch.setattr(Git, "run", counted)
    return seen


@pytest.mark.slow
def test_a_thousand_files_take_few_processes_whatever_is_done_to_them(project, commands):
    rig = project(settings=SMALL | {"gate": SMALL["gate"] | {"require_tests": False}})
    texts = {f"out/{n}/data.txt": f"file {n}\n" for n in range(1000)}
    tests = {f"tests/{n}/test_{n}.py": TEST.format(n) for n in range(1000)}
    for files in (
        texts,
        {f"empty/{n}": "" for n in range(1000)},
        {path: f"{text}more\n" for path, text in texts.items()},
        tests,
        dict.fromkeys(tests) | {f"tests/moved/{path}": text for path, text in tests.items()},
        {"tests": None},
        {"out": None},
    ):
        commands.clear()
        held = submit(rig, files)
        assert (held.result, len(commands) < 100) == ("held", True), (held.reason, len(commands))
        assert "large-diff" in held.reason
        assert sum(len(hold.model_dump_json()) for hold in held.holds) < 10_000
        commands.clear()
        assert (rig.approve(held).result, len(commands) < 100) == ("landed", True)


def test_a_hold_names_the_folder_that_the_files_are_in(project):
    held = submit(project(settings=SMALL), {f"out/{n}": "" for n in range(200)} | {"b": "1\n"})
    assert held.holds[0].detail.startswith("201 lines in 201 files")
    assert held.holds[0].detail.endswith("Most are in out/ (200), b (1).")


def test_the_last_file_of_many_is_screened_too(project, monkeypatch):
    monkeypatch.setattr(blobs, "GROUP_BYTES", 1000)
    files = {f"out/{n:03}": f"file {n}\n" for n in range(500)} | {"out/z": f"\n{TOKEN}"}
    assert submit(project(), files).reason.startswith("out/z holds what looks like a GitHub token")


def test_many_files_just_under_the_limit_are_refused_unread(project, commands):
    rig = project()
    blob = git(rig.checkout, "rev-parse", f"{commit(rig, {'big': 'x' * 5_000_000})}:big")
    rows = "".join(f"100644 blob {blob}\t{n}\n" for n in range(1000))
    tree = rig.repo.store.text("mktree", stdin=rows.encode())
    work = rig.repo.commit(tree, [rig.tip], "Large")
    commands.clear()
    (decided,) = rig.gate.submit([Change(iteration=1, role="implementer", title="L", commit=work)])
    assert (decided.result, rig.jobs) == ("refused", [])
    assert "4,768.4 MB; the limit for one change is 100 MB" in decided.reason
    reading = {"--numstat", "-M", "-p", "blob", "--batch=%(objectsize)"}
    assert [command for command in commands if reading.intersection(command)] == []


def test_a_change_too_large_to_count_is_still_screened_and_is_held(project, monkeypatch):
    rig = project()
    monkeypatch.setattr(changes, "MOST_COUNTED", 10)
    monkeypatch.setattr("colony.holds.diff_checks.MOST_COUNTED", 10)
    assert "conflict markers" in submit(rig, {"b": "<" * 7 + " ours\n"}).reason
    assert "GitHub token" in submit(rig, {"b": f"\0 {TOKEN}"}).reason
    assert [hold.kind for hold in submit(rig, {"b": "harmless text"}).holds] == ["large-diff"]


def test_tests_beyond_what_is_parsed_are_held_and_earlier_ones_come_first(project, monkeypatch):
    rig = project({"tests/test_z.py": TEST.format(1)}, settings={"gate": {"require_tests": False}})
    monkeypatch.setattr(parsing, "MOST_FILES", 1)
    weaker = {"tests/test_z.py": "def test_it():\n    run(1)\n", "tests/test_a.py": TEST.format(2)}
    unread, weakened = submit(rig, weaker).holds
    assert (unread.kind, weakened.kind) == ("large-diff", "test-weakened")
    assert unread.detail.endswith(": tests/test_a.py.")


@pytest.mark.parametrize("name", ["{}/package.json", "flat/{}.json"])
def test_a_snapshot_reads_many_files_in_bulk(project, commands, monkeypatch, name):
    monkeypatch.setattr(snapshot, "LARGE_FOLDER", 100)
    rig, files = project(), {name.format(n): f"number {n}" for n in range(1000)}
    there = rig.repo.snapshot(commit(rig, files))
    commands.clear()
    assert {path: there.read(path) for path in files} == files
    assert len(commands) < 100
    assert (there.has_folder("checks"), "checks" in there, there.read("none")) == (
        True,
        False,
        None,
    )


def test_the_plan_the_report_and_the_reviewers_prompt_stay_short(colony):
    colony.configure("[gate]\nmax_diff_lines = 100")
    colony.agent(
        "on T-001 && { mkdir out; cd out; seq -f a-generated-file-%g 2000 | xargs touch; cd ..; }\n"
        'on reviewer && colony plan verdict pass "They are wanted."'
    )
    colony.tasks("Generate")
    colony.build()
    assert colony.turns()[:2] == ["T-001", "reviewer"]
    assert len(colony.files()) > 2000
    assert "Most are in out/ (2,000)" in colony.prompt(2)
    texts = [colony.prompt(2), colony.paths.plan.read_text(), colony.paths.progress.read_text()]
    texts += [colony.run("report"), colony.run("report", "--json"), colony.run("explain", "T-001")]
    assert max(text.count("a-generated-file") for text in texts) <= 50
