"""Every test gets its own home and an environment that holds nothing of the user's."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.colonies import Colony
from tests.support.repos import make_repo

# What package clients and toolchains need in order to work as they do outside the tests.
KEPT = ("PATH", "LANG", "CI", "PIP_", "UV_", "NPM_CONFIG_", "SSL_", "NODE_EXTRA_CA")
KEPT += ("REQUESTS_CA", "CURL_CA", "PYENV_ROOT", "RUSTUP_HOME", "JAVA_HOME", "COLONY_TEST_")
KEPT += ("PYTEST_CURRENT_TEST",)
os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
Colony.forked = True


def pytest_collection_modifyitems(items):
    """Marks tests by what they use, so that `tests/run --quick` can leave them out."""
    for item in items:
        if {"cli", "serve"}.intersection(item.fixturenames):
            item.add_marker("real_cli")
        if "colony" in item.fixturenames:
            item.add_marker("slow")
        if item.path.parent.name == "cluster":
            item.add_marker("cluster")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    return home


@pytest.fixture
def repo(tmp_path):
    """A real repository on `main` with one commit."""
    return make_repo(tmp_path / "project", {"README.md": "A project.\n"})


@pytest.fixture
def colony(tmp_path):
    """A project that `colony build` can work on, with a shell script for its agent."""
    colony = Colony(tmp_path)
    yield colony
    colony.close()
