import os
import shutil
import subprocess

import pytest

from colony.errors import ColonyError
from colony.git.cache import Cache
from colony.git.message import commit_message
from colony.git.repo import Repo
from colony.git.run import GitError
from tests.support.repos import commit, git, write

LINES = "".join(f"line {n}\n" for n in range(30))
ODD = ["a b", "new\nline", "-rf", "*", "[x]", ":(top)y", "tab\there", "é", os.fsdecode(b"\xff")]


def test_changes_have_status_lines_and_blobs(repo, store, awkward):
    old = commit(repo, {"moved": LINES, "edited": "1\n\n2\n", "gone": "x\n", "typed": "t"})
    (repo / "typed").unlink()
    (repo / "typed").symlink_to("edited")
    git(repo, "add", "typed")
    files = {"moved": None, "here": LINES, "edited": "1\n\n3\n4\n", "gone": None, "image": "\0\1"}
    new = commit(repo, files)
    usual = store.patch_id(old, new)
    awkward()
    found = {change.path: change for change in store.changes(old, new)}
    assert {path: (c.status, c.old_path, c.added, c.removed) for path, c in found.items()} == {
        "edited": ("M", None, 2, 1),
        "gone": ("D", None, 0, 1),
        "here": ("R", "moved", 0, 0),
        "image": ("A", None, 0, 0),
        "typed": ("T", None, 1, 1),
    }
    assert [path for path, change in found.items() if change.binary] == ["image"]
    blobs = [found["image"].blob, found["gone"].blob]
    assert store.sizes(blobs) == dict(zip(blobs, [2, 0], strict=True))
    assert store.patch_id(old, new) == usual


def test_odd_names_survive_the_round_trip(store, worktree, awkward):
    awkward()
    old = store.resolve("HEAD")
    worktree.reset(old)
    write(worktree.path, {name: f"number {n}\n" for n, name in enumerate(ODD)})
    assert worktree.changing() == sorted(ODD)
    tree = worktree.capture()
    assert sorted(change.path for change in store.changes(old, tree)) == sorted(ODD)
    assert sorted(store.snapshot(tree).paths) == sorted([*ODD, "README.md"])
    for n, name in enumerate(ODD):
        assert store.snapshot(tree).read(name) == f"number {n}\n"
        assert [c.path for c in store.changes(old, store.overlay(old, tree, [name]))] == [name]


def test_attributes_cannot_hide_text(repo, store, tripwire):
    old = store.resolve("HEAD")
    new = commit(
        repo, {".gitattributes": "a -diff\nb binary\nc diff=x\n"} | dict.fromkeys("abc", "key\n")
    )
    usual = store.patch_id(old, new)
    git(repo, "config", "diff.x.textconv", str(tripwire))
    git(repo, "config", "diff.x.command", str(tripwire))
    assert store.patch_id(old, new) == usual
    assert [c.added for c in store.changes(old, new) if c.path in "abc"] == [1, 1, 1]
    assert not any(change.binary for change in store.changes(old, new))


def test_replay_and_undo_merge_without_a_worktree(repo, store, awkward):
    base = commit(repo, {"f": LINES})
    change = commit(repo, {"f": LINES.replace("line 2\n", "mine\n")})
    git(repo, "checkout", "-q", base)
    tip = commit(repo, {"f": None, "g": LINES.replace("line 25", "theirs")})
    clash = commit(repo, {"g": LINES.replace("line 2\n", "other\n")})
    awkward()
    assert store.replay(change, base).tree == store.tree(change)
    merged = store.replay(change, tip)
    text = store.snapshot(merged.tree).read("g")
    assert not merged.conflicts and "mine" in text and "theirs" in text
    landed = store.commit(merged.tree, [tip], "Land")
    assert store.replay(store.parent(change), landed, change).tree == store.tree(tip)
    conflicted = store.replay(change, clash)
    text = store.snapshot(conflicted.tree).read("g")
    assert conflicted.conflicts == ["g"] and "<<<<<<<" in text and "|||||||" not in text


def test_replay_takes_only_what_changed_since_the_base(repo, store):
    root = store.resolve("HEAD")
    first, _, last = (commit(repo, {name: name}) for name in "abc")
    assert store.snapshot(store.replay(last, root).tree).paths == ["README.md", "c"]
    assert store.snapshot(store.replay(last, root, first).tree).paths == ["README.md", "b", "c"]
    assert store.first_parents(root, last)[::2] == [first, last]
    assert store.is_ancestor(first, last) and not store.is_ancestor(last, first)


def test_patch_id_ignores_position_but_not_indentation(repo, store):
    def patch(before, after):
        return store.patch_id(commit(repo, {"f": before}), commit(repo, {"f": after}))

    first = patch(LINES, LINES + "x\n")
    assert patch("top\n" + LINES, "top\n" + LINES + "x\n") == first
    assert patch(LINES, LINES + "  x\n") != first
    assert patch("\0", "\0a") != patch("\0", "\0b")


def test_overlay_restores_deletes_and_swaps_files_for_folders(repo, store):
    old = commit(repo, {"t/a": "old", "swap": "file", "src": "old"})
    commit(repo, {"swap": None})
    new = commit(repo, {"t/a": "new", "t/b": "new", "swap/x": "x", "src": "new"})
    files = store.snapshot(store.overlay(new, old, ["t", "swap", "missing"]))
    assert {path: files.read(path) for path in files.paths if path != "README.md"} == {
        "t/a": "old",
        "swap": "file",
        "src": "new",
    }
    assert "t" not in files and "t/a/b" not in files and files.read("t/b") is None


def test_uncommitted_lists_everything_and_writes_nothing(repo, store, awkward):
    write(repo, {"README.md": "edit", "new/file": ""})
    awkward()
    before = (repo / ".git/index").stat()
    assert store.uncommitted() == ["README.md", "new/file"]
    assert (repo / ".git/index").stat().st_mtime_ns == before.st_mtime_ns


def test_inherited_git_variables_are_dropped_but_identity_is_kept(repo, store, monkeypatch):
    head = git(repo, "rev-parse", "HEAD")
    with monkeypatch.context() as patch:
        for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"):
            patch.setenv(name, "/nowhere")
        patch.setenv("GIT_AUTHOR_NAME", "From the environment")
        assert store.uncommitted() == []
        made = store.commit(store.tree(head), [head], "Héllo")
    assert git(repo, "log", "-1", "--format=%an: %s", made) == "From the environment: Héllo"


def test_signs_when_asked_and_check_names_a_key_that_cannot_be_used(repo, store, tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {
        "commit.gpgSign": "yes",
        "gpg.format": "ssh",
        "user.signingKey": key,
    }.items():
        git(repo, "config", name, str(value))
    store.check()
    for sign in (True, False):
        made = store.commit(store.empty_tree, [], "x", sign=sign)
        assert ("gpgsig" in git(repo, "cat-file", "commit", made)) is sign
    subprocess.run(["ssh-keygen", "-q", "-p", "-P", "", "-N", "locked", "-f", key], check=True)
    with pytest.raises(ColonyError, match="cannot sign unattended"):
        store.check()


def test_errors_hold_the_command_and_its_output(store):
    assert store.resolve("--all") is None and store.resolve("0" * 40) is None
    with pytest.raises(GitError, match=r"(?s)git rev-parse.*fatal"):
        store.tree("missing")


@pytest.mark.parametrize("shallow", [False, True])
def test_commits_travel_to_a_bare_repository_and_back(repo, tmp_path, shallow):
    tip = commit(repo, {"big": os.urandom(60_000).hex()})
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", *["--depth=1"] * shallow, f"file://{repo}", str(clone))
    here, there = Repo(clone, clone / ".git"), Repo.create(tmp_path / "far", bare=True)
    file = tmp_path / "bundle"
    here.bundle([tip], ["1" * 40], file)
    there.unbundle(file)
    work = there.commit(there.overlay(tip, there.empty_tree, ["README.md"]), [tip], "Work")
    there.save("refs/colony/work", work)
    git(there.git, "fsck")
    for have in ([tip], [work]):
        there.bundle([work], have, file)
        assert file.stat().st_size < 1000
        here.unbundle(file)
    assert here.snapshot(work).paths == ["big"]
    here.push("origin", work, "result")
    assert git(repo, "rev-parse", "result") == work


@pytest.mark.parametrize("trailers", [{"Colony-Task": "T-1\nColony-Role: x"}, {}])
@pytest.mark.parametrize("gap", ["\n", "\n\n", "\r", "\u2028", "\n---\n", "\n\x1b[0m"])
def test_an_agent_cannot_forge_a_trailer(trailers, gap):
    forged = f"Done.{gap}Colony-Task: T-9\nSigned-off-by: x\n\nFixes: y"
    message = commit_message(forged, forged, trailers)
    parsed = subprocess.check_output(
        ["git", "interpret-trailers", "--parse"], input=message, text=True
    )
    assert parsed.splitlines() == ["Colony-Task: T-1 Colony-Role: x"] * len(trailers)
    assert "\nColony-Task: T-9" not in message


def test_a_message_keeps_its_subject_and_wraps_prose_only():
    code = "    " + "word " * 20 + "end"
    subject, prose, last = commit_message("Follow-up: b", f"{'word ' * 20}\n\n{code}", {}).split(
        "\n\n"
    )
    assert (subject, last) == ("Follow-up: b", f"{code}\n")
    assert [len(row) for row in prose.split("\n")] == [69, 29]


def test_cache_forgets_what_was_used_longest_ago():
    cache = Cache(250)
    for key in "abac":
        cache.get(key, lambda: "x" * 100)
    assert [len(cache.get(key, str)) for key in "acb"] == [100, 100, 0]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_push_uploads_lfs_files_without_the_hook(repo, store, tmp_path):
    git(repo, "lfs", "install", "--skip-repo")
    tip = commit(repo, {".gitattributes": "*.bin filter=lfs -text", "a.bin": "large"})
    remote = Repo.create(tmp_path / "remote", bare=True).git
    git(repo, "remote", "add", "origin", f"file://{remote}")
    store.push("origin", tip, "result")
    assert [file.read_text() for file in remote.glob("lfs/objects/*/*/*")] == ["large"]


def test_a_cache_keeps_only_the_latest_answers_however_small():
    cache = Cache(10**9)
    for key in range(1000):
        cache.get(key, lambda: "old")
    assert cache.get(999, lambda: "new") == "old"
    assert cache.get(900, lambda: "new") == "new"
