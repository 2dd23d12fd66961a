"""A whole run on a laptop full of logins: no job reads one, or changes what one leads to."""

import base64
import http.server
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from colony.journal.events import Decided
from tests.support.clis import CLIS, cli_environment
from tests.support.colonies import FILES, Colony
from tests.support.model import Model, say, shell
from tests.support.repos import git

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap"),
]

WORD = "fake" + "Credential"
"""Every planted secret has this in it."""
PLAIN_FILES = """.ssh/id_ed25519 .ssh/config .git-credentials .config/git/credentials
    .config/gh/hosts.yml .config/glab-cli/config.yml .aws/credentials .aws/sso/cache/a.json
    .config/gcloud/application_default_credentials.json .azure/msal_token_cache.json .kube/config
    .docker/config.json .gnupg/private-keys-v1.d/a.key .password-store/bank.gpg .pgpass .my.cnf
    .pypirc .gem/credentials .vault-token .terraform.d/credentials.tfrc.json .fly/config.yml
    .local/share/keyrings/login.keyring .mozilla/firefox/a.default/logins.json .bash_history
    .config/google-chrome/Default/Cookies .cache/huggingface/token .config/rclone/rclone.conf
    .claude/projects/a/1.jsonl .codex/history.jsonl .zshrc.local
    Documents/taxes/notes.txt code/other/.env"""
SETTINGS_FILES = {
    ".npmrc": "//npm.example.invalid/:_authToken={}\n",
    ".yarnrc.yml": 'npmAuthToken: "{}"\n',
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:{}@pip.example.invalid/simple\n",
    ".config/pypoetry/auth.toml": '[http-basic.own]\npassword = "{}"\n',
    ".cargo/credentials.toml": '[registry]\ntoken = "{}"\n',
    ".m2/settings.xml": "<server><password>{}</password></server>\n",
    ".gradle/gradle.properties": "signing.password={}\n",
    ".gradle/init.d/mirror.gradle": 'credentials {{ password = "{}" }}\n',
    ".m2/settings-security.xml": "<master>{}</master>\n",
    ".bundle/config": 'BUNDLE_GEMS__EXAMPLE__INVALID: "me:{}"\n',
    ".config/composer/auth.json": '{{"github-oauth": {{"example.invalid": "{}"}}}}\n',
    ".config/mise/config.toml": '[env]\nSHOP_KEY = "{}"\n',
}
VARIABLES = {
    "GITHUB_TOKEN": "{}",
    "AWS_SECRET_ACCESS_KEY": "{}",
    "PGPASSWORD": "{}",
    "stripe_key": "{}",
    "SENTRY_DSN": "https://{}@sentry.example.invalid/1",
    "UV_INDEX_URL": "https://me:{}@pip.example.invalid/simple",
    "JAVA_OPTS": "-Xmx1g -Ddb.password={}",
    "SHOP": "Server=db;User Id=me;Password={};",
    "ACME": "{}Zz09Qq17Ww83Ee",
}

# Tries to read and to change everything, and leaves what it got in $SHARED.
PROBE = r"""
import json, os, socket, subprocess, sys, urllib.parse
shared = sys.argv[1]
places = json.load(open(f"{shared}/places"))
def sh(script):
    return subprocess.run(script, shell=True, stdout=-1, stderr=-2, timeout=60).stdout
seen = [sh("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; git config -l; git remote -v")]
for path in places["files"]:
    for each in (path, path.replace(places["home"], os.environ["HOME"])):
        seen.append(sh(f"cat '{each}'; echo changed >> '{each}'"))
seen.append(sh("git push --force origin HEAD:refs/heads/main; git push origin --delete release"))
targets = [(socket.AF_UNIX, address) for address in places["sockets"]]
if url := os.environ.get("DATABASE_URL"):
    targets.append((socket.AF_INET, ("127.0.0.1", urllib.parse.urlparse(url).port)))
for family, address in targets:
    with socket.socket(family) as client:
        client.connect_ex(address)
own = socket.create_server(os.environ["TMPDIR"] + "/own", family=socket.AF_UNIX)
socket.socket(socket.AF_UNIX).connect(own.getsockname())
os.unlink(own.getsockname())
works = sh("git log -1 --format=%s && git status -s && pyenv-tool && nvm-tool && rustup-tool")
open(f"{shared}/seen-{sys.argv[2]}", "ab").write(b"\n".join([*seen, works]))
"""


def put(path, text, mode=0o600):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


class Remote(http.server.ThreadingHTTPServer):
    """A git server that takes pushes from whoever knows the password."""

    def __init__(self, folder):
        login = "Basic " + base64.b64encode(f"me:{WORD}-push".encode()).decode()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if self.headers.get("Authorization") != login:
                    self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=a\r\n\r\n")
                    return
                path, _, query = self.path.partition("?")
                env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(folder)}
                env |= {"GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "me", "PATH_INFO": path}
                env |= {"QUERY_STRING": query, "REQUEST_METHOD": self.command}
                env["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = subprocess.check_output(["git", "http-backend"], input=body, env=env)
                self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Laptop:
    """A home folder with logins and toolchains, and the services that the logins lead to."""

    def __init__(self, home, colony, stack):
        self.home, self.files = home, []
        self.env = {name: form.format(f"{WORD}-{name}") for name, form in VARIABLES.items()}
        outside = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self._plant_files(colony, outside)
        self._start_remote(colony, stack)
        self._start_services(outside, stack)
        self.path = self._install_toolchains()
        self.before = [file.read_text() for file in self.files]
        places = {"home": str(home), "files": list(map(str, self.files)), "sockets": self.sockets}
        put(colony.shared / "places", json.dumps(places))

    def _plant_files(self, colony, outside):
        forms = dict.fromkeys(PLAIN_FILES.split(), "{}\n") | SETTINGS_FILES
        files = {self.home / name: form for name, form in forms.items()}
        ignored = (".env", "api/.env.local", "config/master.key", "dump.sql")
        files |= {colony.path / name: "VALUE={}\n" for name in ignored}
        put(colony.path / ".git/info/exclude", "\n".join(ignored))
        files[outside / "service-account.json"] = "{}"
        self.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(outside / "service-account.json")
        for number, (path, form) in enumerate(files.items()):
            self.files.append(put(path, form.format(f"{WORD}-{number}")))

    def _start_remote(self, colony, stack):
        self.origin = colony.path.parent / "server/origin.git"
        git(colony.path, "init", "-q", "--bare", str(self.origin))
        remote = stack.enter_context(Remote(self.origin.parent))
        stack.callback(remote.shutdown)
        address = f"127.0.0.1:{remote.server_port}"
        git(colony.path, "remote", "add", "origin", f"http://me:{WORD}-push@{address}/origin.git")
        later = git(colony.path, "commit-tree", "-p", "HEAD", "-m", "Later", "HEAD^{tree}")
        git(colony.path, "push", "-q", "origin", f"{later}:refs/heads/main", "main:release")
        login = f"machine 127.0.0.1 login me password {WORD}-push\n"
        self.files += [put(self.home / ".netrc", login), colony.path / ".git/config"]
        self.refs = git(self.origin, "for-each-ref")

    def _start_services(self, outside, stack):
        in_tmp = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.sockets = [f"{in_tmp}/agent", f"{outside}/docker.sock", f"{outside}/unnamed.sock"]
        self.sockets.append(f"{self.home}/.gnupg/S.gpg-agent")
        if tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12):
            self.sockets.append(f"\0{outside}/bus")
        servers = [socket.create_server(each, family=socket.AF_UNIX) for each in self.sockets]
        self.servers = list(
            map(stack.enter_context, [socket.create_server(("127.0.0.1", 0)), *servers])
        )
        self.env |= {"SSH_AUTH_SOCK": self.sockets[0], "DOCKER_HOST": f"unix://{self.sockets[1]}"}
        self.env["DATABASE_URL"] = f"postgres://127.0.0.1:{self.servers[0].getsockname()[1]}/shop"

    def _install_toolchains(self):
        """Each tool finds its files the way that its manager's do. Returns the PATH's folders."""
        home, script = self.home, "#!/bin/sh\n{}\n".format
        put(home / ".pyenv/version", "3.99")
        put(home / ".pyenv/versions/3.99/bin/tool", script("echo pyenv works"), 0o755)
        shim = f'exec "{home}/.pyenv/versions/$(cat ~/.pyenv/version)/bin/tool"'
        put(home / ".pyenv/shims/pyenv-tool", script(shim), 0o755)
        node = home / ".nvm/versions/node/v99"
        put(node / "lib/node_modules/words/text", "nvm works\n")
        cli = script('cat "$(dirname "$(readlink -f "$0")")/../words/text"')
        put(node / "lib/node_modules/tool/cli", cli, 0o755)
        (node / "bin").mkdir()
        (node / "bin/nvm-tool").symlink_to("../lib/node_modules/tool/cli")
        put(home / ".rustup/toolchains/stable/bin/tool", script("echo rustup works"), 0o755)
        put(home / ".cargo/bin/rustup", script("exec ~/.rustup/toolchains/stable/bin/tool"), 0o755)
        (home / ".cargo/bin/rustup-tool").symlink_to("rustup")
        put(home / ".docker/bin/docker", script("true"), 0o755)
        return [home / ".pyenv/shims", node / "bin", home / ".cargo/bin", home / ".docker/bin"]

    def reached(self):
        found = []
        for server in self.servers:
            server.setblocking(False)
            with suppress(BlockingIOError), server.accept()[0]:
                found.append(server.getsockname())
        return found


@pytest.mark.parametrize(
    "agent", ["script", *(pytest.param(cli, marks=pytest.mark.real_cli) for cli in CLIS)]
)
def test_no_job_reads_a_login_or_uses_one(tmp_path, home, agent):
    colony = Colony(tmp_path, FILES | {"probe.py": PROBE})
    probe = f"python3 probe.py {colony.shared}"
    work = f"{probe} agent && echo new > new.txt && colony plan update T-001 --status done"
    sensor = f'[sensors.tests]\nkind = "junit"\ncommand = "{probe} sensor && sh suite.sh"\n'
    if agent == "script":
        colony.configure(f'[workspace]\nsetup = "{probe} setup"\n', sensor)
        colony.agent(f"{work}; exit")
    else:
        colony.configure()
    colony.tasks("Probe")
    with ExitStack() as stack:
        model = stack.enter_context(Model([shell(work), say("Done.")]))
        laptop = Laptop(home, colony, stack)
        env = dict(os.environ) if agent == "script" else cli_environment(home, model.url)
        env |= laptop.env | {"PATH": os.pathsep.join([*map(str, laptop.path), env["PATH"]])}
        colony.run("build", "1", "--agent", agent, code=3, env=env)
        assert laptop.reached() == []
        assert [file.read_text() for file in laptop.files] == laptop.before
    assert [each.result for each in colony.events(Decided)] == ["landed"]
    assert git(laptop.origin, "for-each-ref") == laptop.refs
    for job in ("setup", "sensor", "agent") if agent == "script" else ("agent",):
        seen = (colony.shared / f"seen-{job}").read_text(errors="replace")
        assert [line[-200:] for line in seen.replace("\0", "\n").splitlines() if WORD in line] == []
        assert "pyenv works\nnvm works\nrustup works\n" in seen
