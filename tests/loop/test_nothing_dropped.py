"""Whole runs: ignored sources, a repository that moves, and the bulk of refused attempts."""

import json
import shutil
import subprocess

import pytest

from colony.paths import PLAN, ProjectPaths
from tests.support.clis import CLIS, cli_environment
from tests.support.colonies import FILES, Colony
from tests.support.model import Model, say, shell, write
from tests.support.repos import commit, git

pytestmark = pytest.mark.slow


def needs(colony):
    return json.loads(colony.run("triage", "--json"))["needs"]["items"]


def test_the_author_deals_with_an_ignored_source_or_a_person_is_told(colony):
    commit(colony.path, {".gitignore": "lib/\ndist/\n"})
    colony.agent(r"""
mkdir -p dist; echo 'built()' > dist/app.js
source() { mkdir -p $1/lib; echo ".$1 {}" > $1/lib/a.css; echo page > $1/page.txt; }
if on T-001; then source mended; finish | grep -o '![^`]*' >> .gitignore; exit; fi
if on T-002; then source confirmed; finish; finish; exit; fi
if on T-003; then
  if first deaf; then source deaf; else cp deaf/lib/a.css "$SHARED/handed"; fi
  finish; exit
fi
""")
    colony.tasks("Mends", "Confirms", "Ignores", "Builds")
    output = colony.build()

    assert sorted(colony.turns()) == ["T-001", "T-002", "T-003", "T-003", "T-004", "validator"]
    assert [path for path in colony.files() if "lib/" in path] == ["mended/lib/a.css"]
    assert (colony.shared / "handed").read_text() == ".deaf {}\n"
    assert "deaf/lib/a.css: ignored by `lib/`" in colony.prompt(colony.task("T-003").done.iteration)
    assert colony.task("T-003").attempts == 0 and "dist" not in output

    found = [need for need in needs(colony) if need["kind"] == "left-out"]
    assert [need["task"] for need in found] == ["T-002", "T-003"]
    restore = found[0]["commands"][0]
    for shown in (output, colony.run("report"), colony.run("explain", "T-002")):
        assert "confirmed/lib/a.css" in shown and restore in shown
    subprocess.run(restore, shell=True, cwd=colony.path, check=True)
    assert (colony.path / "confirmed/lib/a.css").read_text() == ".confirmed {}\n"
    colony.run("plan", "comment", "T-002", "Seen")
    assert [need["task"] for need in needs(colony) if need["kind"] == "left-out"] == ["T-003"]


@pytest.mark.parametrize("cli", CLIS)
def test_a_real_cli_hears_of_what_it_wrote_among_build_output(tmp_path, cli):
    colony = Colony(tmp_path, {**FILES, ".gitignore": "dist/\n"})
    colony.tasks("Pages")
    done = shell('colony plan update "$COLONY_TASK" --status done')
    steps = [
        write("dist/edited.js", "export const one = 1\n"),
        shell("cat > dist/typed.js <<'EOF'\nexport const two = \"it's $two\"\nEOF"),
        shell("cp suite.sh dist/built.js && echo page > page.txt"),
        done,
        done,
        say("Done."),
    ]
    with Model(lambda request: request.play(steps)) as model:
        env = cli_environment(tmp_path / "home", model.url)
        colony.run("build", "1", "--agent", cli, code=3, env=env)
    left = colony.task("T-001").left_out
    assert (left.files, left.confirmed) == (["dist/edited.js", "dist/typed.js"], True)
    assert "dist/typed.js: in dist/, which is for a tool" in colony.paths.transcript(1).read_text()
    assert colony.statuses() == ["done"]


def start_a_turn(colony):
    commit(colony.path, {".gitignore": "lib/\n"})
    colony.agent("""
if on T-001 && first turn; then
  mkdir -p web/lib; echo 'a {}' > web/lib/a.css; echo precious > precious.txt
  touch "$SHARED/working"; await never
fi
if on T-001; then mv web/lib web/code; fi
""")
    colony.tasks("Work")
    process = colony.start()
    colony.reached("working")
    return process


def go_to(colony, path):
    colony.path, colony.paths = path, ProjectPaths(path, path / ".git", path / PLAN)


def assert_work_goes_on(colony):
    colony.build()
    assert colony.read("precious.txt") == "precious" and "web/code/a.css" in colony.files()
    colony.run("clean")
    assert len(colony.git("worktree", "list").splitlines()) == 1


def test_work_survives_a_rename_during_its_turn(colony):
    process, old = start_a_turn(colony), colony.paths
    go_to(colony, colony.path.rename(colony.path.with_name("renamed")))
    assert process.wait(60) == 1
    assert "run `colony build` in its new place" in (colony.shared / "build.log").read_text()
    assert_work_goes_on(colony)
    assert not old.checkout.exists() and not old.work.exists()


def test_a_copy_leaves_a_crashed_run_alone_and_a_move_takes_it_along(colony):
    start_a_turn(colony)
    colony.close()
    old = colony.paths
    for note in ("repository", "checkout"):  # which Colony 0.1.0 did not leave
        (old.work / note).unlink()
    go_to(colony, shutil.copytree(old.checkout, old.checkout.with_name("copy"), symlinks=True))
    colony.run("clean")
    assert len(colony.git("worktree", "list").splitlines()) == 1
    assert (old.work / "0/tree/precious.txt").exists()

    go_to(colony, old.checkout.rename(old.checkout.with_name("moved")))
    assert "Removed 2 worktrees" in colony.run("clean")
    assert not old.work.exists()
    assert_work_goes_on(colony)


def test_work_survives_a_move_that_leaves_a_link_behind(colony):
    start_a_turn(colony)
    colony.close()
    old = colony.paths
    go_to(colony, old.checkout.rename(old.checkout.with_name("moved")))
    old.checkout.symlink_to(colony.path)
    assert_work_goes_on(colony)
    assert not old.work.exists()


def test_work_survives_another_clone_in_the_repositorys_old_place(colony):
    start_a_turn(colony)
    colony.close()
    old = colony.paths
    moved = old.checkout.rename(old.checkout.with_name("moved"))
    git(moved.parent, "clone", "-q", "moved", old.checkout.name)
    shutil.copy(moved / "colony.toml", old.checkout)
    colony.tasks("Other")
    colony.build("1", code=3)
    assert "precious.txt" not in colony.files()

    go_to(colony, moved)
    assert_work_goes_on(colony)
    assert (old.work / "0/tree/greeting.txt").exists() and not (old.work / "unsaved").exists()


def test_clean_drops_only_the_bulk_of_finished_tasks(colony):
    colony.configure("[gate]\nmax_file_mb = 1.5\n[limits]\nattempts = 2")
    colony.agent("""
bulk() { head -c $2 /dev/urandom > $1; }
if on T-001 && first try; then
  bulk dump.bin 2000000; bulk wanted.bin 1200000; mkdir -p rows/a rows/b; echo idea > rows/make.py
  for n in 1 2 3 4 5 6; do bulk rows/a/$n.dat 900000; bulk rows/b/$n.dat 900000; done
elif on T-001; then rm -r dump.bin rows
elif on T-002 && [ ! -e unfinished.bin ]; then bulk unfinished.bin 2000000; fi
""")
    colony.tasks("Finished", "Blocked --after T-001")
    colony.build(code=4)
    (colony.path / "stashed.txt").write_text("The user's, and under no ref.")
    stashed = colony.git("hash-object", "-w", "stashed.txt")
    first = f"refs/colony/{colony.plan().id}/attempts/1"
    dump, before = colony.git("rev-parse", f"{first}:dump.bin"), colony.git("for-each-ref")

    said = colony.run("clean")
    assert "T-001: dump.bin (1.9 MB), rows/**/*.dat (12 files, 10.3 MB)." in said
    assert "That freed 12.2 MB in .git.\n" in said
    kept = colony.git("diff", "--name-only", "main", first).split()
    assert kept == ["T-001.txt", "rows/make.py", "wanted.bin"]
    moved = set(before.splitlines()) - set(colony.git("for-each-ref").splitlines())
    assert [row.split()[-1] for row in moved] == [first]
    objects = colony.git("cat-file", "--batch-all-objects", "--batch-check")
    assert dump not in objects and stashed in objects
    assert "unfinished.bin" in colony.files(colony.task("T-002").work)
    colony.git("fsck", "--full")
    assert "Dropped" not in colony.run("clean")

    colony.run("plan", "update", "T-002", "--status", "dropped")
    assert "T-002: unfinished.bin (1.9 MB)." in colony.run("clean")
    assert "T-002.txt" in colony.files(colony.task("T-002").work)
    colony.git("gc", "-q")
