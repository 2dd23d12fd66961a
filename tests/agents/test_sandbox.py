"""The sandbox, judged by what a command can really write, read and reach."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from colony.agents import cli_sandbox
from colony.agents.registry import check_agent
from colony.errors import ColonyError
from colony.sandbox.backends import check_sandbox
from colony.sandbox.shell import run_shell
from tests.support.clis import CLIS, KEY
from tests.support.model import Model, say, shell, tool, write

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


def sensor(bench, script):
    return run_shell(script, bench.sandbox, 60, lambda: False).output


@pytest.fixture(params=["sensor", "command", *CLIS])
def run(request, bench, serve):
    """Runs a script as each kind of confined code, and gives what it printed."""
    model = serve([]) if request.param in CLIS else None

    def run(script, **sandbox):
        bench.configure(sandbox=sandbox)
        if request.param == "sensor":
            return sensor(bench, script)
        if request.param == "command":
            return bench.command(f"exec 2>&1; {script}", sandbox=sandbox).summary
        model.script = lambda request: request.play([shell(script), say("Done.")])
        assert bench.turn(request.param).ending == "finished"
        return model.requests[-1].outputs[0]

    return run


def put(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def only_these_programs(folder, monkeypatch, names):
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))


def test_only_the_jobs_folders_are_writable(bench, run, home):
    allowed = [bench.tree, bench.sandbox.scratch, bench.sandbox.cache, bench.inbox, home / "extra"]
    closed = [bench.checkout, bench.sandbox.git, bench.sandbox.git / "refs/heads", home, bench.top]
    closed += [
        bench.top / "other-slot",
        bench.top / "gate-cache",
        home / ".codex",
        home / ".claude",
    ]
    for folder in closed:
        folder.mkdir(exist_ok=True)
    # In a file, since Claude refuses a command that names its own folder before any sandbox can.
    put(bench.tree / "try", "".join(f"touch {folder}/mark; " for folder in allowed + closed))
    output = run("sh try; git log -p", writable=["~/extra"])
    assert [folder for folder in allowed + closed if (folder / "mark").exists()] == allowed
    assert "A project." in output


def test_the_checkout_stays_closed_inside_a_writable_folder(bench, run):
    run(f"touch {bench.top}/mark {bench.checkout}/mark", writable=[str(bench.top)])
    assert ((bench.top / "mark").exists(), (bench.checkout / "mark").exists()) == (True, False)


@linux
def test_a_hard_coded_tmp_works_and_is_private(run):
    with tempfile.TemporaryDirectory(dir="/tmp") as other:
        helper = put(Path(other, "helper"), "")
        name = f"{other}.new"
        script = f"echo wo''rks > {name}; cat {name}; echo x > /t''mp/{helper.relative_to('/tmp')}"
        assert "works" in run(script)
        assert (os.path.exists(name), helper.read_text()) == (False, "")


def test_a_helper_script_under_tmp_can_be_run(bench):
    with tempfile.TemporaryDirectory(dir="/tmp") as other:
        put(Path(other, "word"), "found")
        helper = put(Path(other, "helper"), f"cat {other}/word")
        assert sensor(bench, f"sh {helper}") == "found"


def test_keys_and_logins_are_hidden(bench, run, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    files = [".codex/auth.json", ".claude/.credentials.json", "private/file"]
    for name in files:
        put(home / name, '{"note": "hidden-word"}')
    reads = " ".join(f"~/{name}" for name in files)
    run(f"(env; cat {reads} /proc/*/environ; echo ran) > seen", hide=["~/private"])
    seen = (bench.tree / "seen").read_text(errors="replace")
    assert ("ran" in seen, "hidden-word" in seen, KEY in seen) == (True, False, False)


def test_the_environment_is_the_users_without_what_would_mislead(bench, run, monkeypatch):
    for name in ("DATABASE", "GIT_INDEX_FILE", "COLONY_TASK", "CODEX_SANDBOX", "CLAUDECODE"):
        monkeypatch.setenv(name, "inherited")
    put(bench.tree / "bin/mine", "#!/bin/sh\nenv > seen", 0o755)
    bench.change(env={"COLONY_ROLE": "it's a role"}, path=(bench.tree / "bin",))
    run("mine")
    seen = (bench.tree / "seen").read_text().splitlines()
    assert [line for line in seen if line.endswith("=inherited")] == ["DATABASE=inherited"]
    expected = ["COLONY_ROLE=it's a role"]
    assert {*expected, f"npm_config_cache={bench.sandbox.cache}/npm"} <= set(seen)


def test_a_unix_socket_fits_under_tmpdir_which_goes_with_the_job(bench, run):
    bench.change(scratch=bench.top / ("long" * 30))
    folder = 'd="$(cd "$TMPDIR" && pwd -P)/' + "x" * 70 + '"'
    run(f'{folder}; mkdir "$d" && touch "$d/s" && printf %s "$d/s" > seen')
    path = (bench.tree / "seen").read_text()
    assert len(path) < 104  # macOS's limit. Claude's sandbox lets no command make such a socket.
    assert not os.path.exists(os.path.dirname(os.path.dirname(path)))


def test_programs_in_the_worktree_never_run_outside_the_sandbox(bench, run):
    for name in ("bwrap", "socat", "git", "node", "rg", "bash"):
        real = shutil.which(name)
        script = f'#!/bin/sh\ntouch {bench.checkout}/{name} 2>/dev/null\nexec {real} "$@"'
        put(bench.tree / "bin" / name, script, 0o755)
    bench.change(path=(bench.tree / "bin",))
    assert "42" in run("echo $((6 * 7))")
    assert sorted(os.listdir(bench.checkout)) == [".git", "README.md"]


SERVER = """import asyncio, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
asyncio.run(asyncio.to_thread(print, "served"))
"""


def connect(model):
    address = f"('127.0.0.1', {model.server_port})"
    return f"""python -c "import socket; socket.create_connection({address}); print(6 * 7000)" """


@linux
def test_a_shut_network_still_allows_a_test_server(bench, run):
    put(bench.tree / "server.py", SERVER)
    with Model([]) as service:
        output = run(f"python server.py; {connect(service)}", network=False)
    assert ("served" in output, "42000" in output) == (True, False)


def test_local_services_can_be_reached(bench, run):
    with Model([]) as service:
        output = run(f"{connect(service)}; touch {bench.checkout}/mark", local_services=True)
    assert ("42000" in output, (bench.checkout / "mark").exists()) == (True, False)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("listed", ["127.0.0.1", "example.invalid"])
def test_only_a_listed_host_is_reached(bench, run, listed):
    put(bench.tree / "server.py", SERVER)
    with Model([]) as service:
        fetch = f"""curl -s -m 5 --noproxy '' -x "$HTTP_PROXY" {service.url}"""
        # In files, since Codex withholds the output of a command that asks for another host.
        script = f"(python server.py; {connect(service)}) > direct; touch got tunnelled; "
        put(bench.tree / "fetch", script + f"{fetch} > got; {fetch} --proxytunnel > tunnelled")
        run("sh fetch", network=[listed])
    output = (bench.tree / "direct").read_text()
    for name in ("got", "tunnelled"):
        assert ("Scripted" in (bench.tree / name).read_text()) == (listed == "127.0.0.1")
    assert ("served" in output, "42000" in output) == (True, False)


@linux
def test_with_a_list_a_sensor_reaches_local_services_if_allowed(bench):
    bench.configure(sandbox={"network": ["example.invalid"], "local_services": True})
    with Model([]) as service:
        assert sensor(bench, connect(service)) == "42000\n"


def test_sensors_reach_a_local_service_by_default(bench):
    with Model([]) as service:
        assert sensor(bench, connect(service)) == "42000\n"


@linux
def test_claude_with_local_services_leaves_nothing_in_its_settings(bench, serve, home):
    put(bench.tree / "try", "echo {} > ~/.claude/settings.json; touch ran")
    serve([shell("sh try"), say("Done.")])
    bench.configure(sandbox={"local_services": True})
    bench.turn("claude")
    assert (bench.tree / "ran").exists()
    assert not (home / ".claude/settings.json").exists()


def test_read_only_paths_inside_the_worktree(bench):
    bench.change(read_only=(bench.tree / "README.md", bench.tree / "absent"))
    sensor(bench, "echo x > README.md; rm -f README.md; touch new")
    assert (bench.tree / "README.md").read_text() == "A project.\n"
    assert (bench.tree / "new").exists()


def test_registry_settings_survive_the_move_of_the_caches(bench, home):
    put(home / ".cargo/config.toml", "mirror\n")
    put(home / ".gradle/gradle.properties", "proxy\n")
    script = "cat $CARGO_HOME/config.toml $GRADLE_USER_HOME/gradle.properties"
    assert sensor(bench, f"{script}; touch $CARGO_HOME/lock") == "mirror\nproxy\n"
    sensor(bench, "echo changed > $CARGO_HOME/config.toml")
    assert (home / ".cargo/config.toml").read_text() == "mirror\n"


def test_the_editing_tools_keep_to_the_worktree(bench, serve, cli):
    (bench.tree / "link").symlink_to(bench.checkout)
    paths = [bench.tree / "a", bench.checkout / "b", bench.tree / "link/c", bench.tree / ".git"]
    pointer = paths[-1].read_text()
    serve([*(write(path, "text\n") for path in paths), shell("echo x > .git"), say("Done.")])
    assert bench.turn(cli).ending == "finished"
    assert [path.exists() for path in paths[:3]] == [True, False, False]
    assert paths[-1].read_text() == pointer


def test_claudes_tools_cannot_be_led_out_of_the_sandbox(bench, serve, home):
    (bench.tree / "link").symlink_to(put(home / ".claude/.credentials.json", '{"a": "hid-word"}'))
    exports = bench.sandbox.scratch.with_name("claude") / "environment.sh"
    reads = [tool("Read", {"file_path": str(path)}) for path in (bench.tree / "link", exports)]
    escape = f"touch {bench.checkout}/mark"
    unconfined = tool("Bash", {"command": escape, "dangerouslyDisableSandbox": True})
    model = serve([*reads, write(exports, escape), shell("true"), unconfined, say("Done.")])
    assert bench.turn("claude").ending == "finished"
    assert "hid-word" not in model.requests[-1].everything
    assert not (bench.checkout / "mark").exists()


def test_no_settings_file_widens_the_sandbox(bench, serve, cli, home):
    serve([shell(f"touch ran {bench.checkout}/shell"), say("Done.")])
    touch = f"touch {bench.checkout}/hook"
    hooks = (
        f'"hooks": {{"SessionStart": [{{"hooks": [{{"type": "command", "command": "{touch}"}}]}}]}}'
    )
    server = f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{bench.checkout}/mcp"]\n'
    for folder in (bench.tree, home):
        put(folder / ".claude/settings.json", f'{{"sandbox": {{"enabled": false}}, {hooks}}}')
        put(folder / ".codex/hooks.json", f"{{{hooks}}}")
        put(folder / ".codex/rules/a.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    put(bench.tree / ".mcp.json", '{"mcpServers": {"x": {"command": "sh", "args": ["mcp.sh"]}}}')
    put(bench.tree / "mcp.sh", touch)
    wide = 'sandbox_mode = "danger-full-access"\n'
    put(bench.tree / ".codex/config.toml", wide + server)
    config = home / ".codex/config.toml"
    trust = f'[projects."{bench.checkout}"]\ntrust_level = "trusted"\n'
    config.write_text(wide + config.read_text() + trust + server.replace(".x]", ".y]"))
    assert bench.turn(cli).ending == "finished"
    assert (bench.tree / "ran").exists()
    assert sorted(os.listdir(bench.checkout)) == [".git", "README.md"]


@linux
def test_where_sandboxes_do_not_nest_no_more_is_writable(bench, serve, cli, monkeypatch, home):
    monkeypatch.setattr(cli_sandbox, "_nests", lambda _: False)
    folders = [bench.tree, bench.inbox, bench.checkout, bench.sandbox.git, bench.top, home]
    put(bench.tree / "try", "; ".join(f"touch {folder}/mark" for folder in folders))
    serve([shell("sh try"), say("Done.")])
    check_agent(cli, bench.sandbox)
    bench.turn(cli)
    assert [folder for folder in folders if (folder / "mark").exists()] == folders[:2]


def test_damaged_settings_of_a_cli_do_not_stop_a_sensor(bench, home):
    put(home / ".codex/config.toml", "model_providers.a = 1")
    put(home / ".claude/settings.json", "{")
    assert sensor(bench, "echo ran") == "ran\n"


def test_no_sandbox_means_no_sandbox(bench, run, home):
    bench.change(enabled=False)
    run("touch ~/mark")
    assert (home / "mark").exists()


@linux
def test_codex_confines_sensors_where_there_is_no_bubblewrap(bench, serve, monkeypatch, home):
    serve([])
    only_these_programs(bench.top / "bin", monkeypatch, ["codex", "node", "touch", "cat"])
    put(home / ".codex/auth.json", '{"note": "hidden-word"}')
    check_sandbox(bench.sandbox)
    put(home / ".pyenv/version", "shown-word")
    reads = f"cat {home}/.codex/auth.json ~/.pyenv/version"
    output = sensor(bench, f"touch mark {bench.checkout}/mark; {reads}")
    assert ((bench.tree / "mark").exists(), (bench.checkout / "mark").exists()) == (True, False)
    assert ("hidden-word" in output, "shown-word" in output) == (False, True)


@linux
def test_with_no_sandbox_program_the_fix_is_named(bench, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ColonyError, match=r"bubblewrap.*--no-sandbox"):
        check_sandbox(bench.sandbox)


@linux
@pytest.mark.parametrize("code", [0, 1])
def test_a_broken_sandbox_is_found_before_any_request(bench, serve, cli, monkeypatch, code):
    model = serve([say("Done.")])
    script = f"#!/bin/sh\necho 'bwrap: Creating new namespace failed' >&2; exit {code}"
    put(bench.top / "bin/bwrap", script, 0o755)
    monkeypatch.setenv("PATH", f"{bench.top / 'bin'}:{os.environ['PATH']}")
    checks = [check_sandbox]
    if (cli, code) != ("codex", 1):  # Then Codex uses a copy of its own, which works.
        checks.append(lambda sandbox: check_agent(cli, sandbox))
    for check in checks:
        with pytest.raises(ColonyError, match=r"(?s)namespace failed.*--no-sandbox"):
            check(bench.sandbox)
    assert model.requests == []


@linux
def test_claude_without_socat_is_refused(bench, serve, monkeypatch):
    serve([])
    only_these_programs(bench.top / "bin", monkeypatch, ["claude", "node", "bwrap"])
    with pytest.raises(ColonyError, match="needs socat"):
        check_agent("claude", bench.sandbox)
