"""Usual set-ups of a developer's laptop: their tools work, and their logins stay hidden."""

import base64
import shutil
import tempfile
from pathlib import Path

import pytest

from colony.credentials import without_credentials
from colony.git import job_view
from colony.sandbox import denials
from colony.sandbox.environment import leads_to_credential
from colony.sandbox.shell import run_shell
from tests.sensors.test_withheld import TOKEN, put
from tests.support.repos import git, make_repo

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@pytest.fixture
def outside():
    """A folder that is in neither the home folder nor /tmp."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


def output(made, script):
    """Returns what a job prints, with no secret masked."""
    slot = made.slot()
    run_shell(f"({script}) > seen 2>/dev/null", slot.sandbox(), 30, bool)
    return (slot.worktree.path / "seen").read_text()


def test_set_up_gets_logins_that_are_only_in_netrc(project, home):
    indexes = "extra-index-url =\n  https://a.invalid/simple\n  https://b.invalid/simple\n"
    put(home / ".config/pip/pip.conf", f"[global]\n{indexes}help = https://c.invalid\n")
    put(home / ".netrc", "".join(f"machine {n}.invalid login me password for-{n}\n" for n in "abc"))
    files = {"requirements.txt": "", "show": "cat ~/.netrc > logins; true"}
    made = project(files, workspace={"setup": "sh show"})
    logins = (made.slot().worktree.path / "logins").read_text()
    assert [name for name in "abc" if f"for-{name}" in logins] == ["a", "b"]


def test_logins_stay_hidden_in_siblings_submodules_and_linked_folders(project, home, outside):
    made = project(
        {"package.json": '{"dependencies": {"a": "file:../lib"}}'}, workspace={"setup": "true"}
    )
    lib = make_repo(made.path.parent / "lib", {"a": "shown\n"})
    login = f"https://me:{TOKEN}@code.invalid/a"
    git(lib, "remote", "add", "origin", login)
    nested = made.path / ".git/modules/group/named/modules/inner"
    for folder in (nested, nested.parent.parent):
        put(folder / "HEAD", "")
    files = [lib / "a", lib / ".git/config", put(nested / "config", f"url = {login}\n")]
    files.append(put(outside / "ssh/id_ed25519", TOKEN))
    (home / ".ssh").symlink_to(outside / "ssh")
    assert output(made, f"cat {' '.join(map(str, files))}") == "shown\n"


def test_certificates_and_toolchains_are_found_through_links(project, home, outside, monkeypatch):
    put(home / "dotfiles/certs/ca.pem", "linked\n")
    put(home / "dotfiles/git.pem", "for git\n")
    put(home / "opt/jdk-17/release", "java\n")
    (home / ".certs").symlink_to("dotfiles/certs")
    (home / "opt/java").symlink_to("jdk-17")
    monkeypatch.setenv("OWN_CA_BUNDLE", str(home / ".certs/ca.pem"))
    monkeypatch.setenv("JAVA_HOME", str(home / "opt/java"))
    monkeypatch.setenv("VAULT_CACERT", str(put(outside / "all.crt", "the system's\n")))
    with (home / ".gitconfig").open("a") as settings:
        settings.write(f"[http]\nsslCAInfo = ~/dotfiles/git.pem\nproxy = http://me:{TOKEN}@a:1\n")
    script = f"cat $OWN_CA_BUNDLE $JAVA_HOME/release {outside}/all.crt"
    script += "; cat $(git config --path http.sslCAInfo); git config http.proxy"
    assert output(project({"a": ""}), script) == "linked\njava\nthe system's\nfor git\nhttp://a:1\n"


def test_homebrew_in_the_home_folder_finds_its_other_packages(project, home, monkeypatch):
    brew = home / "homebrew"
    put(brew / "Cellar/words/1/text", "brewed\n")
    put(brew / "bin/tool", f"#!/bin/sh\ncat {brew}/opt/words/text\n").chmod(0o755)
    (brew / "opt").mkdir()
    (brew / "opt/words").symlink_to("../Cellar/words/1")
    monkeypatch.setenv("PATH", str(brew / "bin"), prepend=":")
    assert output(project({"a": ""}), "tool") == "brewed\n"


def test_a_command_names_files_with_spaces_and_from_home(project, home):
    put(home / "my scripts/a.sh", "echo a")
    put(home / "scripts/b.sh", "echo b")
    command = f'sh "{home}/my scripts/a.sh" && sh "$HOME/scripts/b.sh"'
    made = project({"a": ""}, sensors={"tests": {"command": command}})
    assert made.measure(command, kind="exit").output == "a\nb"


def test_a_clone_of_a_shared_clone_has_all_its_objects(project, home):
    made = project({"a": ""})
    stores = [made.path / ".git/objects", home / "first", home / "second"]
    for store, borrowed in zip(stores, [*stores[1:], stores[1]], strict=True):
        put(store / "info/alternates", f"{borrowed}\n")
    assert job_view.borrowed_files(made.context.repo)[1:] == stores[1:]


def test_a_failure_names_a_login_or_a_path_with_spaces(project, home, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:{TOKEN}@proxy.invalid:3128")
    data = put(home / "My Data/a.csv", "")
    put(home / ".ssh/id_ed25519", TOKEN)
    sandbox = project({"a": ""}).slot().sandbox()
    lines = {
        "curl: (56) CONNECT tunnel failed, response 407": 'env = ["HTTPS_PROXY"]',
        "git@code.invalid: Permission denied (publickey).": 'readable = ["~/.ssh"]',
        f"[Errno 2] No such file or directory: '{data}'": 'readable = ["~/My Data/a.csv"]',
        "407 passed, 1 failed": "",
    }
    assert {said: denials.explain(sandbox, said).rpartition("\n")[2] for said in lines} == lines


def test_an_encoded_copy_of_the_environment_is_withheld():
    assert leads_to_credential("__MISE_DIFF", base64.b64encode(bytes(range(120, 256))).decode())
    assert not leads_to_credential("BRANCH", "refs/heads/Feature/Ticket1234/AddTheNewThing")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"//a.invalid/:_authToken" "abc123def"\n', '"//a.invalid/:_authToken" ""\n'),
        ("credentials { password 'abc123def' }", "credentials { password '' }"),
        ('BUNDLE_GEM__FURY__IO: "abc123def"\n', 'BUNDLE_GEM__FURY__IO: ""\n'),
        ('BUNDLE_GEM__TEST: "minitest"\n', 'BUNDLE_GEM__TEST: "minitest"\n'),
    ],
)
def test_a_credential_with_no_equals_sign_or_user_is_left_empty(before, after):
    assert without_credentials(before) == after


def test_git_works_where_a_quoted_setting_holds_a_password(project):
    made = project({"a": ""})
    git(made.path, "config", "credential.helper", f'!f() {{ echo "password={TOKEN}"; }}; f')
    git(made.path, "config", "filter.own.clean", f"crypt --key={TOKEN}")
    seen = output(made, "git config -l && echo works")
    assert (seen.endswith("works\n"), TOKEN in seen) == (True, False)
