import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from colony.errors import ColonyError
from colony.git.index import literal
from colony.git.repo import Repo
from colony.git.worktree import Worktree
from tests.support.repos import commit, git, make_repo, write


def on_disk(folder):
    files = [path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()]
    return sorted(str(path) for path in files if str(path) != ".git")


def changed(worktree, base, exclude=()):
    return {c.path: c.status for c in worktree.repo.changes(base, worktree.capture(exclude))}


def test_carried_over_work_shows_as_uncommitted_changes(repo, worktree):
    base = git(repo, "rev-parse", "HEAD")
    work = commit(repo, {"new": "x", "README.md": "edit"})
    worktree.reset(base, worktree.repo.tree(work))
    assert git(worktree.path, "rev-parse", "HEAD") == base
    assert git(worktree.path, "diff", "HEAD", "--name-only").split() == ["README.md", "new"]
    assert worktree.changing() == ["README.md", "new"]
    assert worktree.capture() == worktree.repo.tree(work)
    worktree.reset(base)
    assert on_disk(worktree.path) == ["README.md"]
    assert git(worktree.path, "status", "--porcelain") == ""


def test_a_warm_reset_keeps_ignored_files_and_a_clean_one_only_what_it_is_told(repo, worktree):
    base = commit(repo, {".gitignore": "*.log\ndeps/\n", "src/a": ""})
    worktree.reset(base)
    write(worktree.path, dict.fromkeys(["a.log", "deps/x", "src/deps/y", "[a] ", "a", "made"], ""))
    write(worktree.path, {"src/.gitignore": "hidden", "src/hidden": ""})
    assert {"deps/", "a.log", "[a] "} <= set(worktree.untracked())
    worktree.reset(base, spare=[literal("[a] ")])
    tracked = [".gitignore", "README.md", "src/a"]
    assert on_disk(worktree.path) == sorted([*tracked, "a.log", "deps/x", "src/deps/y", "[a] "])
    worktree.reset(base, keep=["deps/"])
    assert on_disk(worktree.path) == sorted([*tracked, "deps/x"])


def test_exclusions_apply_only_to_new_files(repo, worktree):
    base = commit(repo, {"vendor/node_modules/kept": "old"})
    worktree.reset(base)
    files = ["vendor/node_modules/kept", "a/node_modules/x", "build/x", "src/build/x"]
    write(worktree.path, dict.fromkeys(files, "new"))
    assert changed(worktree, base, ["node_modules", literal("build/")]) == {
        "vendor/node_modules/kept": "M",
        "src/build/x": "A",
    }


def test_files_are_exact_whatever_the_users_settings(repo, worktree, awkward):
    base = commit(repo, {"in/a": "one\n", "out/b": "two\n"})
    git(repo, "sparse-checkout", "set", "--sparse-index", "in")
    git(repo, "config", "core.fileMode", "false")
    awkward()
    worktree.reset(base)
    assert (worktree.path / "out/b").read_bytes() == b"two\n"
    write(worktree.path, {"out/b": "2\r\n2\n"})
    (worktree.path / "in/a").chmod(0o755)
    os.utime(worktree.path / "README.md", (1, 1))
    assert worktree.changing() == ["in/a", "out/b"]
    assert changed(worktree, base) == {"in/a": "M", "out/b": "M"}
    assert worktree.repo.snapshot(worktree.capture()).read("out/b") == "2\r\n2\n"


def test_no_hook_or_monitor_runs(repo, worktree, tripwire):
    base = git(repo, "rev-parse", "HEAD")
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        shutil.copy(tripwire, repo / ".git/hooks" / hook)
    git(repo, "config", "core.fsmonitor", str(tripwire))
    worktree.reset(base)
    write(worktree.path, {"a": ""})
    worktree.repo.save("refs/colony/a", worktree.repo.commit(worktree.capture(), [base], "A"))
    assert worktree.repo.uncommitted() == []


def test_a_filter_runs_the_users_script_and_not_the_agents(repo, worktree, tripwire):
    base = commit(repo, {"clean.sh": "tr a-z A-Z", ".gitattributes": "*.txt filter=up"})
    git(repo, "config", "filter.up.clean", "sh clean.sh")
    worktree.reset(base)
    write(worktree.path, {"clean.sh": str(tripwire), "a.txt": "quiet"})
    assert worktree.repo.snapshot(worktree.capture()).read("a.txt") == "QUIET"


def test_nested_repositories_give_their_files_and_run_nothing(repo, worktree, tripwire):
    base = commit(repo, {"was-a-file": "x", ".gitignore": "*.log"})
    worktree.reset(base)
    (worktree.path / "was-a-file").unlink()
    (worktree.path / ".git").unlink()
    for name in ("crate/inner", "crate", "was-a-file", "."):
        nested = worktree.path / name
        make_repo(nested, {"main.rs": name, ".gitattributes": "* filter=x"})
        git(nested, "config", "core.fsmonitor", str(tripwire))
        git(nested, "config", "filter.x.clean", str(tripwire))
    git(worktree.path, "init", "-q", "unborn")
    write(worktree.path, {"unborn/a": "", "unborn/a.log": "", ".gitmodules": "[broken"})
    tree = worktree.capture()
    expected = {"crate/inner/main.rs", "crate/main.rs", "was-a-file/main.rs", "unborn/a"}
    paths = worktree.repo.snapshot(tree).paths
    assert expected <= set(paths) and not [p for p in paths if p.endswith(("log", "holder"))]
    assert worktree.capture() == tree
    worktree.reset(base, tree)
    assert on_disk(worktree.path) == sorted([*paths, "unborn/a.log"])


def test_an_unconfined_agents_git_work_is_captured_and_moves_no_branch(repo, worktree):
    base = commit(repo, {"f": "base\n", "quiet": "1"})
    other = commit(repo, {"f": "other\n"})
    worktree.reset(base)
    git(worktree.path, "switch", "-qc", "agents")
    own = commit(worktree.path, {"f": "mine\n", "committed": ""})
    git(worktree.path, "update-index", "--assume-unchanged", "quiet")
    write(worktree.path, {"quiet": "22"})
    assert subprocess.run(
        ["git", "merge", other], cwd=worktree.path, capture_output=True
    ).returncode
    (worktree.admin / "index.lock").touch()
    assert changed(worktree, base) == {"f": "M", "committed": "A", "quiet": "M"}
    worktree.reset(other)
    assert git(repo, "rev-parse", "agents") == own
    assert git(worktree.path, "status", "--porcelain", "-b") == "## HEAD (no branch)"
    assert not (worktree.admin / "MERGE_HEAD").exists()


@pytest.mark.parametrize("place", ["", "src", ".git"])
@pytest.mark.parametrize("keep", [None, []])
def test_nothing_is_written_or_deleted_through_a_link(repo, worktree, tmp_path, place, keep):
    base = commit(repo, {"src/a": "a"})
    write(repo, {"src/.env": "secret"})
    worktree.reset(base)
    for path in (worktree.path / "src/a", worktree.path / "README.md"):
        os.utime(path, (1, 1))  # Old enough for git to trust what it has noted about them.
    worktree.capture()
    outside = tmp_path / "outside"
    outside.mkdir()
    (worktree.path / place).rename(outside / "moved")
    (worktree.path / place).symlink_to(outside / "moved")
    before = {path: (outside / path).read_bytes() for path in on_disk(outside)}
    assert worktree.copy_in(["src/.env"]) == (["src/.env"] if place == ".git" else [])
    assert changed(worktree, base, [".env"]) == (
        {"src": "A", "src/a": "D"} if place == "src" else {}
    )
    worktree.reset(base, keep=keep)
    assert on_disk(worktree.path) == ["README.md", "src/a"]
    assert not (worktree.path / place).is_symlink()
    worktree.remove()
    assert {path: (outside / path).read_bytes() for path in on_disk(outside)} == before


def test_copy_in_takes_untracked_files_only(repo, worktree, tmp_path):
    worktree.reset(commit(repo, {".env.example": "tracked"}))
    write(repo, {".env": "a", ".env.example": "local edit", "keys/deep/k": "b"})
    (worktree.path / ".env").symlink_to(tmp_path / "victim")
    assert worktree.copy_in([".env*", "keys", "none"]) == [".env", "keys/deep/k"]
    assert worktree.copy_in(["keys/**"]) == ["keys/deep/k"]
    assert (worktree.path / ".env").read_text() == "a" and not (tmp_path / "victim").exists()
    with pytest.raises(ColonyError, match="inside the project"):
        worktree.copy_in(["../x"])


def test_copy_in_does_not_read_through_a_link_that_landed(repo, worktree, tmp_path):
    worktree.reset(git(repo, "rev-parse", "HEAD"))
    write(tmp_path, {"private/key": "secret"})
    (repo / "keys").symlink_to(tmp_path / "private")
    (repo / ".env").symlink_to(tmp_path / "private/key")
    commit(repo, {})
    assert worktree.copy_in(["keys/*", "keys", ".env"]) == []


def test_unreadable_folders_are_captured_and_cleaned(repo, worktree):
    base = commit(repo, {"src/a": "a", "pipe": ""})
    worktree.reset(base)
    code = f"""
import os
from pathlib import Path
from colony.git.repo import Repo
from colony.git.worktree import Worktree
tree = Worktree(Repo(Path("{repo}"), Path("{repo}/.git")), Path("{worktree.path}"))
def lock():
    (tree.path / "new").mkdir(exist_ok=True)
    for name in ("new/b", "src/a"):
        (tree.path / name).write_text("edited")
    for name in ("new/b", "new", "src", ""):
        (tree.path / name).chmod(0)
(tree.path / "pipe").unlink()
os.mkfifo(tree.path / "pipe")
lock()
print(*[change.path for change in tree.repo.changes("{base}", tree.capture())])
lock()
tree.reset("{base}")
print(*sorted(os.listdir(tree.path)), (tree.path / "src/a").read_text())
lock()
tree.remove()
"""
    # Root ignores permissions unless it gives that power up.
    mortal = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    out = subprocess.check_output([*mortal, sys.executable, "-c", code], text=True)
    assert out.splitlines() == ["new/b pipe src/a", ".git README.md pipe src a"]
    assert not worktree.path.exists()


DAMAGE = {
    "folder deleted": lambda tree, own: shutil.rmtree(tree.path),
    "admin pruned": lambda tree, own: shutil.rmtree(tree.admin),
    "index locked": lambda tree, own: (own / "index.lock").touch(),
    "index cut short": lambda tree, own: (own / "index").write_bytes(b"DIRC"),
    "index missing": lambda tree, own: (own / "index").unlink(),
    "admin half made": lambda tree, own: write(own, {"draft/HEAD": "", "old/HEAD": ""}),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("capture", [True, False])
def test_a_new_process_recovers_from_what_a_crash_left(repo, worktree, tmp_path, damage, capture):
    base = git(repo, "rev-parse", "HEAD")
    git(repo, "worktree", "add", "-q", "--detach", str(tmp_path / "unplugged"))
    shutil.rmtree(tmp_path / "unplugged")
    worktree.reset(base)
    write(worktree.path, {"work": "x"})
    DAMAGE[damage](worktree, repo / ".git/colony/worktrees" / worktree.admin.name)
    again = Worktree(Repo(repo, repo / ".git"), worktree.path)
    if capture:
        assert changed(again, base) == ({} if damage == "folder deleted" else {"work": "A"})
    again.reset(base)
    assert git(again.path, "status", "--porcelain") == ""
    again.remove()
    assert os.listdir(repo / ".git/worktrees") == ["unplugged"]


def test_submodules_come_from_the_users_copies(repo, worktree, tmp_path, tripwire):
    inner = make_repo(tmp_path / "inner", {"deep": "deep"})
    library = make_repo(tmp_path / "library", {"code": "v1"})
    local = ("-c", "protocol.file.allow=always", "submodule")
    git(library, *local, "add", "-q", str(inner), "inner")
    git(library, "commit", "-qm", "Add inner")
    git(repo, *local, "add", "-q", "--name", "named", str(library), "vendor/lib")
    git(repo, *local, "update", "-q", "--init", "--recursive")
    first = commit(repo, {"a": ""})
    commit(repo / "vendor/lib", {"code": "v2"})
    git(repo, "commit", "-qam", "Update the library")
    second = git(repo, "rev-parse", "HEAD")
    shutil.rmtree(inner)
    shutil.rmtree(library)
    copy = worktree.path / "vendor/lib"
    worktree.reset(first)
    assert [(copy / name).read_text() for name in ("code", "inner/deep")] == ["v1", "deep"]
    assert git(worktree.path, "status", "--porcelain") == ""

    (copy / ".git").unlink()
    make_repo(copy, {"junk": ""})
    git(copy, "config", "core.fsmonitor", str(tripwire))
    write(worktree.path, {".gitmodules": "[broken", "b": ""})
    assert worktree.changing() == [".gitmodules", "b"]
    assert changed(worktree, first) == {".gitmodules": "M", "b": "A"}
    worktree.reset(second, keep=[])
    assert (copy / "code").read_text() == "v2" and not (copy / "junk").exists()
    assert [c.path for c in worktree.repo.changes(first, second)] == ["vendor/lib"]
    worktree.remove()
    assert not list(repo.glob(".git/**/colony-*"))
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_come_from_the_users_store(repo, worktree, tmp_path):
    git(repo, "lfs", "install", "--skip-repo")
    rule = "*.bin filter=lfs diff=lfs merge=lfs -text"
    base = commit(repo, {".gitattributes": rule, "here.bin": "here", "far.bin": "far"})
    next(f for f in repo.glob(".git/lfs/objects/*/*/*") if f.read_text() == "far").unlink()
    worktree.reset(base)
    assert (worktree.path / "here.bin").read_text() == "here"
    assert (worktree.path / "far.bin").read_text().startswith("version ")
    write(worktree.path, {"here.bin": "x" * 5000})
    assert changed(worktree, base) == {"here.bin": "M"}
    assert "size 5000" in worktree.repo.snapshot(worktree.capture()).read("here.bin")
    assert on_disk(worktree.path) == [".gitattributes", "README.md", "far.bin", "here.bin"]


def test_many_threads_make_and_reset_worktrees_of_a_bare_repository(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", str(repo), "bare")
    store = Repo(tmp_path / "bare", tmp_path / "bare")
    base = store.resolve("HEAD")

    def work(number):
        worktree = Worktree(store, tmp_path / str(number) / "tree")
        worktree.reset(base)
        write(worktree.path, {f"file{number}": ""})
        made = store.commit(worktree.capture(), [base], "Work")
        store.save(f"refs/colony/{number}", made)
        worktree.reset(made, keep=[])
        return git(worktree.path, "ls-files").split()

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(work, range(32))) == [["README.md", f"file{n}"] for n in range(32)]
    assert len(store.refs("refs/colony/")) == 32
