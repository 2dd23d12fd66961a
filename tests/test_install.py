import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import colonies
from tests.support.repos import git, make_repo

pytestmark = pytest.mark.install


ROOT = Path(__file__).parents[1]
SKILL = "skills/colony-bootstrap/SKILL.md"
VENV = ".local/share/colony/venv"


def run(*command, code=0):
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path.home())
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def files(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())


def place(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def home(home, monkeypatch):
    """A home whose name has a space, which scripts and `#!` lines get wrong."""
    spaced = home / "my home"
    spaced.mkdir()
    monkeypatch.setenv("HOME", str(spaced))
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_NO_COMPILE", "0")  # Pip reads this as compile=0.
    return spaced


@pytest.fixture
def source(tmp_path, home):
    """The script and the skill, and an earlier install whose pip has nothing to do."""
    folder = tmp_path / "source"
    place(folder / SKILL, "first")
    shutil.copy(ROOT / "install.sh", folder)
    place(home / VENV / "bin/python", "#!/bin/sh\n")
    place(home / VENV / "bin/colony", '#!/bin/sh\necho "ran colony $*"\n')
    place(home / VENV / "../written", "")
    return folder


def test_installs_a_working_command_and_removes_all_of_it(home):
    readme = (ROOT / "README.md").read_text()
    first_command = readme.partition("```sh\n")[2].partition("#")[0].split()
    assert first_command == ["./install.sh", "--demo"]
    output = run("env", f"TMPDIR={home.parent}", ROOT / "install.sh", "--demo")
    assert "export PATH" in output and "The validator passed the goal" in output
    assert "build" in run(home / ".local/bin/colony", "--help")
    code = (
        "import apprise, mcp, starlette, textual; from colony.files import shipped; "
        "print(shipped('prompts')); print(shipped('skills'))"
    )
    for folder in run(home / VENV / "bin/python", "-I", "-c", code).splitlines():
        assert Path(folder).is_relative_to(home)
        assert files(Path(folder)) == files(ROOT / Path(folder).name)
    for agent in (".claude", ".agents"):
        assert (home / agent / SKILL).read_text() == (ROOT / SKILL).read_text()
    run(ROOT / "install.sh", "--uninstall")
    assert files(home) == []


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_runs_the_main_job_once_installed_outside_the_checkout(home, tmp_path, monkeypatch, origin):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home.parent / ".gitconfig"))
    colony = colonies.Colony(tmp_path)
    source, venv = make_repo(tmp_path / "source", {"README.md": ""}), tmp_path / "venv"
    for name in ("colony", "prompts", "skills"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git(source, "add", ".")
    git(source, "commit", "-m", "Release")
    package = f"git+{source.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv, "install", "--no-deps", package)
    shutil.rmtree(source)
    # The dependencies are borrowed. This reads no .pth file there, so not the checkout's either.
    (context,) = venv.glob("lib/*/site-packages")
    (context / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    monkeypatch.setattr(colonies, "COLONY", [venv / "bin/colony"])
    colony.forked = False
    colony.agent(f'grep -qF {venv} "$(command -v colony)" || exit 1')
    colony.build()

    assert colony.landed() == ["T-001"]
    assert (ROOT / "prompts/implementer.md").read_text().strip() in colony.prompt(1)
    assert (context / "colony" / SKILL).read_text() == (ROOT / SKILL).read_text()


def test_upgrades_its_own_files_and_leaves_an_edited_one(source, home):
    assert run(source / "install.sh", "--demo").endswith("ran colony demo\n")
    place(source / SKILL, "second")
    place(home / ".agents" / SKILL, "edited")
    run(source / "install.sh")
    assert (home / ".claude" / SKILL).read_text() == "second"
    run(source / "install.sh", "--uninstall")
    assert files(home) == [f".agents/{SKILL}"]
    assert (home / ".agents" / SKILL).read_text() == "edited"


def test_overwrites_and_removes_nobody_elses_file(source, home):
    theirs = [f".claude/{SKILL}", ".local/bin/colony", ".local/share/colony/notes", ".profile"]
    for name in theirs:
        place(home / name, "first")
    assert f"Run Colony as {home / VENV}" in run(source / "install.sh")
    run(source / "install.sh", "--uninstall")
    assert {name: (home / name).read_text() for name in files(home)} == dict.fromkeys(
        theirs, "first"
    )


def test_refuses_a_folder_that_it_did_not_make(home):
    place(home / VENV / "mine", "")
    assert "not made by this script" in run(ROOT / "install.sh", code=1)
    run(ROOT / "install.sh", "--uninstall")
    assert files(home) == [f"{VENV}/mine"]


def test_names_a_missing_python_before_writing_anything(home, tmp_path, monkeypatch):
    for tool in ("git", "dirname"):
        os.symlink(shutil.which(tool), tmp_path / tool)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Python 3.11" in run(ROOT / "install.sh", code=1)
    assert files(home) == []
