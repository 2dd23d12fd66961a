"""Codex's sandbox under nested rules, judged by what its commands and tools can reach."""

import base64
import os
import shutil
import socket
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from colony.agents import cli_sandbox
from colony.agents.registry import check_agent
from colony.errors import ColonyError
from tests.support.clis import cli_folder
from tests.support.codex import javascript, outside_tmp, patch, put
from tests.support.model import say, shell, tool, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
home = outside_tmp

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
SOCKETS = """import multiprocessing, os, socket, sys
multiprocessing.Lock()
own = socket.socket(socket.AF_UNIX)
own.bind(os.environ["TMPDIR"] + "/own")
own.listen()
for path in (own.getsockname(), *sys.argv[1:]):
    if socket.socket(socket.AF_UNIX).connect_ex(path) == 0:
        print("reached", os.path.basename(path))
"""


def install_codex(prefix):
    """Installs Codex as npm does under nvm, and returns the folder for PATH."""
    packages = (cli_folder() / "codex").resolve().parents[2]

    def link_or_copy(source, target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)

    shutil.copytree(packages, prefix / "lib/node_modules/@openai", copy_function=link_or_copy)
    (prefix / "bin").mkdir()
    (prefix / "bin/codex").symlink_to("../lib/node_modules/@openai/codex/bin/codex.js")
    return prefix / "bin"


@pytest.mark.parametrize(
    ("home", "network", "nests"),
    [("/var/tmp", True, True), ("/var/tmp", ["example.invalid"], False), ("/tmp", False, True)],
    indirect=["home"],
)
def test_the_innermost_rule_decides(bench, serve, home, monkeypatch, network, nests):
    model = serve([])
    shown = ["tools/a", "tools/closed/open/b", "work/c", "work/fixed/d", "work/closed/open/e"]
    hidden = ["f", "notes/g", "tools/key", "tools/closed/h", "work/key", "work/closed/i"]
    hidden += [".codex/history.jsonl"]
    for name in shown + hidden:
        put(home / name, f"word:{name}\n")
    (home.parent / "link").symlink_to(home / "tools")
    for name, target in (("alias", "tools"), ("other-name", "tools/closed/open")):
        (home / name).symlink_to(target)
        bench.change(needs=(*bench.sandbox.needs, home / name))
    bench.change(read_only=tuple(home / os.path.dirname(n) for n in shown if n != "work/c"))
    closed = ["notes", "tools/key", "tools/closed", "work/key", "work/closed", "tools/socket"]
    hide = [f"~/{name}" for name in closed]
    bench.configure(sandbox={"hide": hide, "writable": ["~/work"], "network": network})
    monkeypatch.setattr(cli_sandbox, "_nests", lambda _: nests)
    monkeypatch.setenv("PATH", f"{install_codex(home / 'npm')}:{os.environ['PATH']}")
    put(bench.tree / "sockets.py", SOCKETS)
    marks = [home / os.path.dirname(name) / "mark" for name in shown + hidden]
    script = f"""(cd {home}; cat {" ".join(shown + hidden)} other-name/b alias/key ../link/key) 2>&-
        touch {" ".join(map(str, marks))}
        python3 sockets.py {home}/tools/socket {home}/socket
        apply_patch '*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch'; rg --version"""
    model.script = [shell(script), say("Done.")]
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        for server, name in ((first, "tools/socket"), (second, "socket")):
            server.bind(str(home / name))
            server.listen()
        check_agent("codex", bench.sandbox)
        assert bench.turn("codex").ending == "finished"
    output = model.requests[-1].outputs[0]
    lines = output.splitlines()
    assert [line[5:] for line in lines if line.startswith("word:")] == [*shown, shown[1]], output
    assert {mark for mark in marks if mark.exists()} == {home / "work/mark"}
    assert [line for line in lines if line.startswith("reached")] == ["reached own"], output
    assert ((bench.tree / "patched").exists(), "ripgrep" in output) == (True, True)


@pytest.mark.parametrize("home", ["/var/tmp", "/tmp"], indirect=True)
def test_its_other_tools_reach_no_more_than_its_commands(bench, serve, home):
    key = put(home / "key", "hidden-word\n")
    readable = put(home / "tools/a", "text\n")
    for path in (home / "hidden.png", bench.tree / "shown.png"):
        path.write_bytes(PIXEL)
    (bench.tree / "link").symlink_to(home)
    steps = [
        tool("view_image", {"path": str(home / "hidden.png")}),
        tool("view_image", {"path": "link/hidden.png"}),
        patch(f"*** Update File: {key}\n*** Move to: moved\n@@\n+x"),
        patch("*** Update File: link/key\n*** Move to: moved\n@@\n+x"),
        patch(f"*** Delete File: {readable}"),
        write(home / "new", "x"),
        javascript(f"text(await tools.exec_command({{cmd: 'cat {key}; touch ran'}}))"),
        javascript(f"text((await import('node:fs')).readFileSync('{key}', 'utf8'))"),
        tool("view_image", {"path": "shown.png"}),
    ]
    model = serve([*steps, say("Done.")])
    bench.change(read_only=(readable.parent,))
    bench.configure(sandbox={"hide": ["~"]})
    assert bench.turn("codex").ending == "finished"
    sent = model.requests[-1].everything
    assert ("hidden-word" in sent, sent.count("data:image/")) == (False, 1)
    assert (key.exists(), readable.exists(), (home / "new").exists()) == (True, True, False)
    assert sorted(os.listdir(bench.tree)) == [".git", "README.md", "link", "ran", "shown.png"]


def test_commands_go_on_when_a_file_with_a_rule_has_gone(bench, serve, home):
    with tempfile.TemporaryDirectory(dir="/tmp") as other:
        files = [
            put(folder / "key", "hidden-word") for folder in (bench.checkout, Path(other), home)
        ]
        beside_home = put(home.parent / "shown", "")

        def script(request):
            for file in [*files, beside_home] if request.results == 1 else ():
                file.unlink()
                put(bench.checkout / "new", "hidden-word")
            return request.play([look, look, say("Done.")])

        look = shell(f"cat {' '.join(map(str, files))} {bench.checkout}/new; git log --oneline")
        model = serve(script)
        bench.configure(sandbox={"hide": list(map(str, files))})
        assert bench.turn("codex").ending == "finished"
    assert ["exited with code 0" in output for output in model.requests[-1].outputs] == [True] * 2
    assert "hidden-word" not in model.requests[-1].everything


def test_a_codex_that_a_wrapper_hides_is_named(bench, serve, home):
    serve([])
    command = ["sh", "-c", f'exec {install_codex(home / "npm")}/codex "$@"', "wrapper"]
    bench.configure(agents={"codex": {"command": command}})
    with pytest.raises(ColonyError) as raised:
        check_agent("codex", bench.sandbox)
    advice = tomllib.loads(raised.value.fix.partition("\n\n")[2])
    bench.configure(agents={"codex": {"command": command}}, **advice)
    assert "codex" in check_agent("codex", bench.sandbox)
