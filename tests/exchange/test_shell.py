"""How the real program behaves in a shell: completion, colour and pipes."""

import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.support.nights import troubled

pytestmark = pytest.mark.slow


COMMANDS = ["plan summary", "status", "log", "report", "--help", "plan --help", "schema plan"]


@pytest.fixture(autouse=True)
def night(tmp_path, monkeypatch):
    troubled(tmp_path / "ledger")
    monkeypatch.chdir(tmp_path / "ledger")


def in_shell(shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    return subprocess.check_output([shell, "-c", script], text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_its_own_script(shell):
    script = in_shell(shell, "colony --show-completion; true")
    assert f"_COLONY_COMPLETE=complete_{shell}" in script
    subprocess.run([shell, "-n"], input=script, text=True, check=True)


@pytest.mark.parametrize(("typed", "word"), [("pl", "plan"), ("plan vo", "vote")])
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion(shell, typed, word):
    scripts = {
        "bash": f"""colony --show-completion > ~/script; . ~/script
            COMP_WORDS=(colony {typed}); COMP_CWORD={len(typed.split())}
            _colony_completion colony; echo "${{COMPREPLY[@]}}" """,
        # zsh completes only in its line editor, so this prints what the editor would be given.
        "zsh": f"""compdef() {{ :; }}; _arguments() {{ print -r -- "$@"; }}
            colony --show-completion > ~/script; . ~/script
            words=(colony {typed}); CURRENT=$#words; _colony_completion""",
        "fish": f"colony --show-completion | source; complete -C 'colony {typed}'",
    }
    assert re.match(rf'(\*: :\(\(")?{word}\b', in_shell(shell, scripts[shell]))


def on_a_terminal(command, **env):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm-256color"} | env
    shown = b""
    with subprocess.Popen(["colony", *command.split()], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while data := os.read(ours, 65536):
                shown += data
    os.close(ours)
    return shown.decode()


def coloured(text):
    return bool(re.search(r"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])[;m]", text))


@pytest.mark.parametrize("command", ["status", "report", "build --help", "status --wrong"])
def test_no_color(command):
    assert coloured(on_a_terminal(command))
    shown = on_a_terminal(command, NO_COLOR="1")
    assert shown and not coloured(shown)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_ends_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(["colony", *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b"" and done.returncode == 141


def test_head_cuts_a_long_summary_quietly(project):
    project.take("".join(f"- [ ] Step {n} {'of many ' * 8}\n" for n in range(2000)))
    done = subprocess.run("colony plan summary | head -1", shell=True, capture_output=True)
    assert done.stderr == b"" and done.stdout.count(b"\n") == 1
