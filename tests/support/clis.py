"""The real Codex and Claude CLIs, pointed at a scripted model and at nothing of the user's.

with Model(script) as model:
    subprocess.run(["colony", "build"], env=cli_environment(tmp_path / "home", model.url))
"""

import os
import shutil
import sys
from pathlib import Path

import pytest

CLIS = ("codex", "claude")
KEY = "sk-dummy-0123456789abcdef"

_CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"
"""


def cli_folder():
    """Skips the test if the CLIs are not installed; in CI, fails it."""
    default = Path(__file__).parents[2] / ".tools/node_modules/.bin"
    folder = Path(os.environ.get("COLONY_TEST_CLIS") or default)
    if not all((folder / name).exists() for name in CLIS) or not shutil.which("node"):
        reason = f"codex and claude are not in {folder}; tests/run installs them, given npm"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder.absolute()


def cli_environment(home, url, *, retries=None, subscription=False):
    """An environment built from nothing, with a fresh `home`.

    `retries` shortens both CLIs' retrying; `subscription` gives Claude a login and not a key.
    """
    folders = [Path(sys.executable).parent, cli_folder()]
    tools = filter(None, map(shutil.which, ("node", "git", "bwrap", "socat")))
    folders += [*(Path(tool).parent for tool in tools), "/usr/local/bin", "/usr/bin", "/bin"]
    env = {
        "HOME": str(home),
        "PATH": os.pathsep.join(dict.fromkeys(map(str, folders))),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        "GIT_CONFIG_NOSYSTEM": "1",
        "SCRIPTED_MODEL_KEY": KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
    config = _CODEX_CONFIG.format(url=url)
    if retries is not None:
        config += f"request_max_retries = 0\nstream_max_retries = {retries}\n"
        env["CLAUDE_CODE_MAX_RETRIES"] = str(retries)
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex/config.toml").write_text(config)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    return env


def use_environment(monkeypatch, env):
    """Makes `env` this process's whole environment, for tests that call Colony directly."""
    for name in list(os.environ):
        if not name.startswith(("PYTEST_", "COLONY_TEST_")):
            monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
