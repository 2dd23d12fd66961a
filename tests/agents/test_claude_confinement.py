"""What Claude's commands and tools can read, write and reach."""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from colony.agents.claude import launch
from colony.agents.claude.config import Config
from colony.agents.cli_sandbox import with_private_tmp
from colony.sandbox import process
from tests.support.clis import KEY
from tests.support.colonies import until
from tests.support.model import Model, say, shell, tool, write

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


def put(path, text="hidden-word\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def marks_folder(home):
    """A folder that Claude itself can write and its commands cannot, even below /tmp."""
    (home / ".claude/marks").mkdir(parents=True)
    return home / ".claude/marks"


def results(bench, serve, steps):
    """Plays the tool calls in one turn, and gives what each of them returned."""
    model = serve([*steps, say("Done.")])
    outcome = bench.turn("claude")
    assert outcome.ending == "finished", outcome.detail
    return model.requests[-1].outputs


SOCKETS = """import multiprocessing, socket, sys
print("own", multiprocessing.Manager().list([42]))
print("the user's", socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]) == 0)
"""


def test_the_innermost_rule_decides(bench, serve, home):
    hidden = [home / "secret", home / ".claude/history.jsonl", home / "extra/token"]
    hidden += [home / "tools/token", home / "tools/keys/a"]
    shown = [put(home / "tools/keys/public/a", "shown\n"), put(home / "tools/a", "shown\n")]
    shown.append(put(home / "extra/a", "shown\n"))
    script = [f"cat {put(path)}" for path in hidden]
    script += [f"cat {path}; echo more >> {path}" for path in shown]
    put(bench.tree / "sockets.py", SOCKETS)
    put(bench.tree / "try", "\n".join([*script, f"python sockets.py {home}/tools/s"]))
    model = serve([shell("sh try"), say("Done.")])
    hide = ["~", "~/tools/token", "~/tools/keys", "~/tools/s", "~/extra/token"]
    bench.configure(sandbox={"hide": hide, "writable": ["~/extra"]})
    bench.change(read_only=(home / "tools", home / "tools/keys/public"))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(home / "tools/s"))
        server.listen()
        assert bench.turn("claude").ending == "finished"
    output = model.requests[-1].outputs[0]
    assert ("hidden-word" in output, output.count("shown")) == (False, 3)
    assert ["more" in path.read_text() for path in shown] == [False, False, True]
    assert "own [42]\nthe user's False" in output


def test_the_file_tools_keep_to_the_rules_inside_the_worktree(bench, serve):
    hidden = [put(bench.tree / "keys [old]/a"), put(bench.tree / "token")]
    (bench.tree / "link").symlink_to(hidden[1])
    fixed = put(bench.tree / "fixed/a", "")
    bench.configure(sandbox={"hide": [str(hidden[0].parent), str(hidden[1])]})
    bench.change(read_only=(fixed.parent,))
    steps = [tool("Read", {"file_path": str(path)}) for path in (*hidden, bench.tree / "link")]
    for folder in (bench.tree, put(bench.checkout / ".env").parent):
        steps.append(
            tool("Grep", {"pattern": "-word", "path": str(folder), "output_mode": "content"})
        )
    steps += [write(fixed.with_name("b"), "text"), shell("cat token link keys*/a")]
    assert not any("hidden-word" in output for output in results(bench, serve, steps))
    assert os.listdir(fixed.parent) == ["a"]


@pytest.mark.parametrize("local_services", [False, True])
def test_files_that_configure_tools_can_be_edited(bench, serve, local_services):
    (bench.tree / ".vscode").symlink_to(bench.checkout)
    names = [".npmrc", ".husky/pre-commit", "sub/.git/config", ".claude/settings.json", ".vscode/a"]
    steps = [write(bench.tree / name, "text") for name in names]
    bench.configure(sandbox={"local_services": local_services})
    results(bench, serve, [*steps, shell("echo text > .pre-commit-config.yaml")])
    assert [name for name in names if (bench.tree / name).exists()] == names[:2]
    assert (bench.tree / ".pre-commit-config.yaml").exists()


def test_git_shows_the_agents_work_alone_and_says_why_it_cannot_stash(bench, serve, home):
    put(home / ".config/git/ignore", "*.mine\n")
    other = "git init -q $TMPDIR/r && cd $TMPDIR/r && touch .bashrc && git status --short"
    steps = [shell("echo x >> README.md; touch new a.mine; git status --short")]
    steps += [shell("git stash"), shell(f"({other})")]
    status, stash, elsewhere = results(bench, serve, steps)
    assert status.split() == ["M", "README.md", "??", "new"]
    assert "Exit code 1" in stash and "git apply -R $TMPDIR/p" in stash
    assert elsewhere == "?? .bashrc"
    assert sorted(os.listdir(bench.checkout)) == [".git", "README.md"]


def test_a_hung_command_is_ended_unless_the_model_asks_for_longer(bench, serve, monkeypatch):
    monkeypatch.setattr(launch, "COMMAND_SECONDS", 1)
    longer = tool("Bash", {"command": "sleep 1.2 && echo woke", "timeout": 60_000})
    hung, slow = results(bench, serve, [shell("tail -f README.md"), longer])
    assert ("timed out" in hung, slow) == (True, "woke")


@pytest.mark.parametrize("network", [True, False, ["example.invalid"]])
def test_the_web_tools_come_only_with_the_whole_network(bench, serve, network):
    model = serve([say("Done.")])
    bench.configure(sandbox={"network": network})
    bench.turn("claude")
    offered = {each["name"] for each in model.requests[0].body["tools"]}
    assert offered & {"WebFetch", "WebSearch"} == (
        {"WebFetch", "WebSearch"} if network is True else set()
    )


@linux
def test_commands_run_where_they_can_make_no_user_namespace(bench, serve):
    # There is room for the two namespaces that bubblewrap makes, and for none inside them.
    limit = 'echo 2 > /proc/sys/user/max_user_namespaces && exec claude "$@"'
    command = ["unshare", "--user", "--map-root-user", "sh", "-c", limit, "sh"]
    bench.configure(agents={"claude": {"command": command}})
    output = results(bench, serve, [shell("echo $((6 * 7)); unshare --user true || echo refused")])
    assert output[0].startswith("42") and output[0].endswith("refused")


@linux
def test_with_local_services_the_login_is_hidden_and_its_lock_shared(bench, serve, home):
    put(home / ".claude/.credentials.json", json.dumps({"note": "hidden-word"}))
    marks = marks_folder(home)
    put(home / ".bashrc", f'[ "$PWD" = {bench.tree} ] && touch {marks}/bashrc')
    put(bench.tree / "try", f"cat {home}/.claude/.cred* /proc/*/environ; env; touch {marks}/a")
    # Claude runs this helper itself, so what it can make is what Claude can.
    helper = f"mkdir -p {home}/.claude/a.lock; echo {KEY}"
    put(home / ".claude/settings.json", json.dumps({"apiKeyHelper": helper}))
    bench.configure(sandbox={"local_services": True})
    with Model([]) as service:
        connect = f"echo > /dev/tcp/127.0.0.1/{service.server_port} && echo reached"
        steps = [shell("sh try"), shell(connect), shell("mkdir sub; cd sub; touch /tmp/kept")]
        seen, reached, _, later = results(bench, serve, [*steps, shell("pwd; ls /tmp/kept")])
    assert ("hidden-word" in seen, KEY in seen, reached) == (False, False, "reached")
    assert later.split() == [f"{bench.tree}/sub", "/tmp/kept"]
    assert (home / ".claude/a.lock").exists()
    assert os.listdir(marks) == []


@pytest.mark.parametrize("network", [True, ["example.invalid"]])
def test_on_macos_certificates_can_be_checked_and_sockets_go_by_path(bench, monkeypatch, network):
    bench.configure(sandbox={"network": network})
    sandbox = bench.sandbox
    config = Config.read(sandbox)
    monkeypatch.setattr(sys, "platform", "darwin")
    table = launch.settings(sandbox, config)["sandbox"]
    assert table["enableWeakerNetworkIsolation"] == (network is True)
    assert table["network"]["allowAllUnixSockets"] is False
    assert str(bench.tree) in table["network"]["allowUnixSockets"]


def test_without_a_pid_namespace_nothing_outlives_the_turn(bench, serve, nap, monkeypatch):
    run = f"runpy.run_path('{process.REAPER}', run_name='__main__')"
    as_on_macos = f"import runpy, sys; sys.platform = 'darwin'; {run}"
    monkeypatch.setattr(process, "REAPER", put(bench.top / "reaper.py", as_on_macos))
    bench.change(enabled=False)
    steps = [shell(f"nohup {nap.command} >/dev/null 2>&1 &"), shell(f"pgrep -fc '^{nap.command}'")]
    assert results(bench, serve, steps)[1] == "1"
    until(lambda: not nap.alive())


@pytest.mark.parametrize("local_services", [False, True])
def test_credentials_in_claudes_settings_stay_with_claude(
    bench, serve, home, monkeypatch, local_services
):
    variables = {"GH_TOKEN": "hidden-word", "OUR_TOKEN": "allowed-word", "COLOUR": "plain-word"}
    put(home / ".claude/settings.json", json.dumps({"env": variables}))
    model = serve([shell("sh try"), say("Done.")])
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hidden-word@db.invalid/a")
    monkeypatch.setenv("odd.name_token", "hidden-word")
    put(bench.tree / "try", "env; cat /proc/*/environ | tr '\\0' ' ' | grep -o hidden-word")
    bench.configure(sandbox={"env": ["OUR_*"], "local_services": local_services})
    bench.turn("claude")
    seen = model.requests[-1].outputs[0]
    assert [word for word in variables.values() if word in seen] == ["allowed-word", "plain-word"]


@linux
def test_a_hidden_socket_in_tmp_shows_no_folder_and_may_go_during_the_turn(bench, serve):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/a.sock")
        server.listen()
        put(Path(folder, "beside"))

        def script(request):
            Path(folder, "a.sock").unlink(missing_ok=True)
            return request.play([shell(f"cat {folder}/beside; touch ran"), say("Done.")])

        model = serve(script)
        assert bench.turn("claude").ending == "finished"
    assert (bench.tree / "ran").exists()
    assert not any("hidden-word" in request.everything for request in model.requests)


@linux
def test_a_private_tmp_shows_a_folder_whose_name_begins_with_a_hidden_files(bench):
    with tempfile.NamedTemporaryFile(dir="/tmp") as hidden:
        with tempfile.TemporaryDirectory(prefix=hidden.name) as shown:
            bench.configure(sandbox={"hide": [hidden.name]})
            argv = ["/bin/true", json.dumps({"denyRead": [hidden.name], "allowRead": [shown]})]
            wrapped = with_private_tmp(argv, bench.sandbox, {}, bench.top / "config")
        assert shown in wrapped and hidden.name not in wrapped
