"""What set-up and sensors get of the user's registries, and what they say of what they lack."""

import base64
import hashlib
import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import tomllib
import venv
from contextlib import contextmanager

import pytest

from colony.credentials import credentials_in, without_credentials
from colony.sandbox import backends
from colony.sandbox.environment import leads_to_credential
from colony.sandbox.shell import run_shell
from tests.support.model import Model

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
TOKEN = "fake-Registry-Token-1"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def again(made, advice):
    """Returns the project with the lines of the advice as its settings."""
    table = tomllib.loads(advice[advice.index("[sandbox]") :])
    made.context = type(made.context)(
        **{name: getattr(made.context, name) for name in ("repo", "checkout", "git", "work")},
        settings=type(made.context.settings).model_validate(table),
        sandboxed=True,
    )
    return made


@contextmanager
def private_registry():
    """Serves one npm package, which writes down what its install script sees, to a login."""
    spy = "cat ~/.npmrc > seen; env >> seen"
    manifest = {"name": "@own/lib", "version": "1.0.0", "scripts": {"postinstall": spy}}
    packed, text = io.BytesIO(), json.dumps(manifest).encode()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
            dist = {"tarball": f"{url}lib.tgz", "integrity": f"sha512-{digest}"}
            dist["shasum"] = hashlib.sha1(packed.getvalue()).hexdigest()
            about = {"name": "@own/lib", "dist-tags": {"latest": "1.0.0"}}
            about["versions"] = {"1.0.0": manifest | {"dist": dist, "hasInstallScript": True}}
            body = packed.getvalue() if ".tgz" in self.path else json.dumps(about).encode()
            allowed = self.headers.get("Authorization") == f"Bearer {TOKEN}"
            self.send_response(200 if allowed else 401)
            self.send_header("Content-Length", str(len(body) if allowed else 0))
            self.end_headers()
            self.wfile.write(body if allowed else b"")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()


@pytest.mark.install
@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "bun"])
def test_a_private_package_installs_and_no_script_sees_the_token(
    project, home, monkeypatch, manager
):
    if not shutil.which(manager):
        pytest.skip(f"needs {manager}")
    manifest = {"dependencies": {"@own/lib": "1.0.0"}}
    manifest["scripts"] = {"postinstall": "cat ~/.npmrc > seen.txt; env >> seen.txt"}
    with private_registry() as url:
        monkeypatch.setenv("OWN_LOGIN", TOKEN)
        token = "${OWN_LOGIN}" if manager == "yarn" else TOKEN
        settings = f"registry={url}\nalways-auth=true\n{url[5:]}:_authToken={token}\n"
        put(home / ".npmrc", settings + "audit=false\nupdate-notifier=false\n")
        put(home / ".yarnrc", f'registry "{url}"\ndisable-self-update-check true\n')
        for name in [name for name in os.environ if name.startswith("NPM_CONFIG_")]:
            monkeypatch.delenv(name)
        if manager != "yarn":
            monkeypatch.delenv("OWN_LOGIN")
        files = {"package.json": json.dumps(manifest), ".gitignore": "seen.txt\n"}
        made = project(files, workspace={"setup": f"{manager} install"})
        slot = made.slot()
    tree = slot.worktree.path
    assert (tree / "node_modules/@own/lib/package.json").exists()
    seen = [
        (tree / "seen.txt").read_text(),
        run_shell("cat ~/.npmrc > s; env >> s", slot.sandbox(), 30, bool).output,
        (tree / "s").read_text(),
    ]
    if manager in ("npm", "yarn"):  # The others run no dependency's script unasked.
        seen.append((tree / "node_modules/@own/lib/seen").read_text())
    assert [TOKEN in text for text in seen] == [False] * len(seen)
    assert url in seen[0]


def test_an_index_login_is_for_the_set_up_of_its_own_toolchain(project, home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{TOKEN}@index.example.invalid/simple")
    put(home / ".cargo/credentials.toml", '[registry]\ntoken = "fake-Cargo-Token-1"\n')
    logins = ("index.example.invalid", "code.example.invalid")
    put(
        home / ".netrc",
        "".join(f"machine {host} login me password for-{host}\n" for host in logins),
    )
    show = "(echo $PIP_INDEX_URL; cat ~/.netrc ~/.cargo/credentials.toml) > $1 2>&1; true"
    files = {"requirements.txt": "", "a.py": "", "show": show}
    slot = project(files, workspace={"setup": "sh show by-setup"}).slot()
    run_shell("sh show by-agent", slot.sandbox(), 30, bool)
    setup, agent = ((slot.worktree.path / name).read_text() for name in ("by-setup", "by-agent"))
    wanted = (TOKEN, "for-index", "for-code", "Cargo-Token")
    assert [word for word in wanted if word in setup] == [TOKEN, "for-index"]
    assert [word for word in wanted if word in agent] == []
    assert agent.startswith("https://index.example.invalid/simple\n")


def test_a_failure_names_what_is_withheld_and_the_lines_allow_it(project, home, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://127.0.0.1/test")
    put(home / "fixtures/big.csv", "1\n")
    with Model([]) as service:
        fetch = f"curl -s -m 5 --noproxy '' {service.url} | grep -q Scripted"
        script = (
            f'cat ~/fixtures/big.csv && a=1; {fetch} && b=1; : "${{DATABASE_URL?}}" ${{a?}} ${{b?}}'
        )
        made = project({"check.sh": script}, sandbox={"network": ["example.invalid"]})
        reading = made.measure("sh check.sh", kind="exit")
        assert reading.withheld.endswith(
            '[sandbox]\nenv = ["DATABASE_URL"]\nreadable = ["~/fixtures/big.csv"]\n'
            'network = ["example.invalid", "127.0.0.1"]'
        )
        assert reading.withheld in reading.output
        assert again(made, reading.withheld).measure("sh check.sh", kind="exit").ok


def test_an_ordinary_failure_names_nothing(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    reading = project({"a": ""}).measure("cat ~/absent /none; ! echo SHOP_TOKEN", kind="exit")
    assert (reading.ok, reading.withheld) == (False, "")


def test_a_link_that_a_job_made_shows_it_nothing(project, home):
    key = put(home / ".ssh/id_ed25519", TOKEN)
    slot = project({"a": ""}).slot()
    link = f"mkdir -p node_modules/.bin && ln -s {key} node_modules/.bin/tool"
    assert run_shell(link, slot.sandbox(), 30, bool).code == 0
    assert run_shell(f"cat {key}", slot.sandbox(), 30, bool).code == 1


def test_what_a_configured_command_names_can_be_read(project, home):
    put(home / "scripts/check.sh", "echo checked")
    put(home / "scripts/other.sh", "echo other")
    made = project({"a": ""}, sensors={"tests": {"command": "sh ~/scripts/check.sh"}})
    assert made.measure("sh ~/scripts/check.sh", kind="exit").output == "checked"
    assert not made.measure("sh ~/scripts/other.sh", kind="exit").ok


def test_a_virtual_environment_on_a_python_in_the_home_folder_works(project, home, monkeypatch):
    tool = home / "anywhere/tools/env"
    venv.create(tool, symlinks=True)
    site = next(tool.glob("lib/*/site-packages"))
    put(site / "own_tool.py", "print('it ran')")
    put(tool / "bin/own-tool", f"#!{tool}/bin/python\nimport own_tool\n").chmod(0o755)
    put(home / "anywhere/notes", TOKEN)
    (home / "bin").mkdir()
    (home / "bin/own-tool").symlink_to(tool / "bin/own-tool")
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    reading = project({"a": ""}).measure(f"own-tool && ! cat {home}/any*/notes 2>&-", kind="exit")
    assert (reading.ok, reading.output) == (True, "it ran")


def test_a_jobs_own_repository_has_the_users_name_and_signs_nothing(project, home):
    made = project({"a": ""})
    put(home / ".ignores", "*.mine\n")
    with (home / ".gitconfig").open("a") as settings:
        settings.write("[commit]\ngpgsign = true\n[core]\nexcludesFile = ~/.ignores\n")
    script = "touch a.mine; git status -s; cd $TMPDIR; git init -q; git commit -qm a --allow-empty"
    assert made.measure(f"{script}; git log --format=%an", kind="exit").output == "Test"


def test_one_list_has_the_secrets_of_every_env_file_and_no_placeholder(project, home, monkeypatch):
    example = "JWT_SECRET=change-me-in-production\n"
    made = project({".env.example": example, ".gitignore": ".env\n.env.local\n"})
    put(made.path / ".env", example + "SHOP_KEY=from-the-top-1\n")
    put(made.path / "web/api/.env.local", "URL=pg://me:from-below-1@db/x\n")
    put(home / ".npmrc", f"//npm.example.invalid/:_authToken={TOKEN}\n")
    monkeypatch.setenv("JWT_SECRET", "change-me-in-production")
    secrets = made.context.secrets()
    assert {"from-the-top-1", "from-below-1", TOKEN} <= set(secrets)
    assert "change-me-in-production" not in secrets
    assert made.slot().sandbox().secrets() == secrets


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("//a.invalid/:_authToken=abc123def\n", "//a.invalid/:_authToken=\n"),
        ("_auth = YWJjOmRlZg==\r\n", "_auth = \r\n"),
        ('a = { token = "abc123def", url = "x" }', 'a = { token = "", url = "x" }'),
        ("<password>abc123def</password>", "<password></password>"),
        ("url = https://me:p@ss@a.invalid/x\n", "url = https://a.invalid/x\n"),
        ("\textraheader = AUTHORIZATION: basic abc\n", "\textraheader = \n"),
        ('BUNDLE_A__INVALID: "me:abc123"\n', 'BUNDLE_A__INVALID: ""\n'),
    ],
)
def test_a_credential_is_left_empty_and_the_rest_stays(before, after):
    assert (bool(credentials_in(before)), without_credentials(before)) == (True, after)
    assert credentials_in(after) == []


def test_settings_with_no_credential_are_left_alone():
    text = "always-auth=true\n//a.invalid/:_authToken=${NPM_TOKEN}\nurl = git@a.invalid:a/b.git\n"
    text += "url = ssh://git@a.invalid:22/b\nsigningkey = ABCD1234\nregistry=http://a:8080/@b/c\n"
    assert (credentials_in(text), without_credentials(text)) == ([], text)


def test_ordinary_variables_are_not_taken_for_credentials():
    usual = """PATH=/a/keys:/b PWD=/a LANG=en_US.UTF-8 GIT_AUTHOR_NAME=Test SSL_CERT_FILE=/a.pem
        HTTPS_PROXY=http://proxy.invalid:3128 TOKENIZERS_PARALLELISM=false MAX_TOKENS=4096
        NEXT_PUBLIC_KEY=abc LS_COLORS=*.key=01:*.pass=02 NODE_OPTIONS=--max-old-space-size=4096
        API_URL=https://api.example.invalid KEYBOARD=us BYPASS=cache"""
    assert [each for each in usual.split() if leads_to_credential(*each.split("=", 1))] == []


def test_the_macos_profile_has_the_same_rules(project, home, monkeypatch):
    """Forces that branch, with a stand-in for Seatbelt that prints its profile."""
    put(home / ".pyenv/version", "")
    sandbox = project({"a": ""}, sandbox={"network": ["example.invalid"]}).slot().sandbox()
    stand_in = put(home / "seatbelt", '#!/bin/sh\necho "$2"; shift 2; exec "$@"')
    stand_in.chmod(0o755)
    monkeypatch.setattr(backends, "SEATBELT", str(stand_in))
    monkeypatch.setattr(sys, "platform", "darwin")
    env = sandbox.environment()
    with backends.confine(
        ["curl", "-si", "--noproxy", "", "http://127.0.0.1:9"], sandbox, env
    ) as argv:
        lines = subprocess.check_output(argv, env=env, text=True).splitlines()
    pyenv = f'(subpath "{home}/.pyenv")'
    order = [
        f'(deny file-read* file-write* (subpath "{home}"))',
        f"(allow file-read* {pyenv}) (deny file-write* {pyenv})",
        "(deny network-outbound (remote unix-socket))",
        f'(allow network-outbound (remote unix-socket (subpath "{sandbox.worktree}")))',
        '(deny network-outbound (remote ip "*:*"))',
        "HTTP/1.1 403 Not in sandbox.network",
    ]
    assert [line for line in lines if line in order] == order
