"""Links that lead out of the repository, and what would replace a folder that the user ignores."""

import os

import pytest

from colony.gate.links import Links
from tests.support.repos import git


def link(target):
    return ("120000", target)


HAD = {
    "deep/er/file": "text",
    "deep/er/up": link("../../a"),
    "down": link("deep/er"),
    "through": link("down/../../a"),
    "vendor/system": link("/usr/lib"),
    "sibling": link("../other"),
}


@pytest.fixture
def rig(project):
    rig = project()
    rig.person_commits(HAD)
    rig.gate.start()
    rig.jobs.clear()
    return rig


def test_no_link_that_leads_out_lands(rig):
    cases = [
        ({"l": link("/etc")}, "l", "leads out"),
        ({"l": link(f"{rig.checkout}/a")}, "l", "leads out"),
        ({"deep/l": link("../../x")}, "deep/l", "leads out"),
        ({"l": link("../project/a")}, "l", "leads out"),
        ({"deep/top": link(".."), "l": link("deep/top/..")}, "l", "leads out"),
        ({"deep/top": link(".."), "l": link("deep/TOP/..")}, "l", "leads out"),
        ({"l": link("sibling/file")}, "l", "leads out"),
        ({"l": link("..\0/project")}, "l", "leads out"),
        ({"sibling": link("../another")}, "sibling", "leads out"),
        ({"a": link("/etc/hosts")}, "a", "leads out"),
        ({"l": link(".git/hooks")}, "l", "into .git"),
        ({"l": link("down/../../.GIT")}, "l", "into .git"),
        ({"l": link("m"), "m": link("l")}, "l", "loop"),
        ({"down": link("deep")}, "through", "leads out"),
        ({"down": None}, "through", "leads out"),
        ({"deep/er/up": None, "up": link("../../a")}, "up", "leads out"),
        ({"l": link("down/../../goal.md")}, "l", "protected"),
    ]
    for files, culprit, words in cases:
        decided = rig.submit(files)
        assert (decided.result, rig.jobs) == ("refused", []), files
        assert decided.reason.startswith(f"{culprit} is a link to "), files
        assert words in decided.reason, files


def test_inner_links_land_and_old_outer_ones_may_stay_move_go_and_come_back(rig):
    files = {"l": link("down/../er/./file"), "deep/top": link(".."), "later": link("build/out")}
    files |= {"vendor/system": None, "third/system": link("/usr/lib")}
    assert rig.submit(files).result == "landed"
    removed = rig.submit({"sibling": None})
    assert (removed.result, rig.revert(removed).result) == ("landed", "landed")


def test_two_changes_cannot_lead_out_together(rig):
    changes = [rig.change({"l": link("deep/top/..")}), rig.change({"deep/top": link("..")})]
    first, second = rig.gate.submit(changes)
    assert (first.result, second.result) == ("landed", "refused")
    assert second.reason.startswith("l is a link")


def test_a_revert_cannot_make_a_later_link_lead_out(rig):
    landed = rig.submit({"inner": link("deep/er")})
    assert rig.submit({"l": link("inner/../../a")}).result == "landed"
    assert "leads out" in rig.revert(landed).reason


def test_links_are_followed_as_the_system_does(tmp_path):
    top = tmp_path.resolve() / "top"
    (top / "d/e").mkdir(parents=True)
    parts = ["..", "d", "d/e", "in", "d/up", "."]
    targets = {"in": "d/e", "d/up": ".."}
    targets |= {
        f"d/{n}": f"../{parts[n % 6]}/{parts[n // 6 % 6]}/{parts[n // 36]}" for n in range(216)
    }
    for path, target in targets.items():
        (top / path).symlink_to(target)
    links = Links(targets)
    for path in targets:
        real, leads = os.path.relpath(os.path.realpath(top / path), top), links.destination(path)
        assert ("out" if leads.problem else leads.path or ".") == (
            "out" if real.startswith("..") else real
        ), targets[path]


def test_nothing_takes_the_place_of_the_users_ignored_folders(project):
    files = {".gitignore": "node_modules/\nbuild/\n.env\n__pycache__/\n"}
    rig = project(files | {"config/app": "1", "lib/m.txt": ""})
    for path in ("node_modules/tool/index.js", "config/.env", "lib/__pycache__/m.pyc"):
        (rig.checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (rig.checkout / path).write_text("mine")
    for files in (
        {"node_modules": link("a")},
        {"node_modules": "a file"},
        {"node_modules/tool": link("../a")},
        {"config/app": None, "config": link("a")},
    ):
        assert "would replace a folder" in rig.submit(files).reason, files
    assert rig.submit({"build": "a script", "lib/m.txt": None, "lib": "a file"}).result == "landed"
    git(rig.checkout, "merge", "-q", rig.tip)
    assert (rig.checkout / "node_modules/tool/index.js").read_text() == "mine"


def test_nothing_takes_the_place_of_the_users_ignored_files(project):
    rig = project({".gitignore": ".env\nsame.txt\nlocal/\n__pycache__/\n"})
    for path in (".env", "same.txt", "local/notes.txt", "__pycache__/m.txt", "untracked.txt"):
        (rig.checkout / path).parent.mkdir(exist_ok=True)
        (rig.checkout / path).write_text("mine")
    for files in (
        {".env": "ours"},
        {".env": link("mine")},
        {".env/a": "ours"},
        {"local/notes.txt": "longer"},
    ):
        assert "would replace an ignored file" in rig.submit(files).reason, files
    harmless = {
        "same.txt": "mine",
        "local/new.txt": "",
        "__pycache__/m.txt": "",
        "untracked.txt": "",
    }
    assert rig.submit(harmless).result == "landed"
