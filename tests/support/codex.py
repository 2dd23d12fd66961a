"""Steps of the scripted model that only Codex has, and its settings and login in tests."""

import base64
import json
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import model
from tests.support.model import Step

_plain_item = model._openai_item


def item(**fields):
    """A step that is this item of the Responses API."""
    return Step("item", fields)


def _item(step):
    if step.kind == "item":
        return {"call_id": f"call_{next(model._ids)}"} | step.value
    return _plain_item(step)


model._openai_item = _item


def javascript(source):
    return item(type="custom_tool_call", name="exec", input=source)


def patch(body):
    text = f"*** Begin Patch\n{body}\n*** End Patch\n"
    return item(type="custom_tool_call", name="apply_patch", input=text)


def collaborate(name, **arguments):
    """A call of one of the tools for subagents."""
    call = {"namespace": "collaboration", "name": name, "arguments": json.dumps(arguments)}
    return item(type="function_call", **call)


def agent_name(request):
    """Which agent asks: "/root", or a path below that for a subagent."""
    return json.loads(request.body["client_metadata"]["x-codex-turn-metadata"])["agent_name"]


def configure(home, top="", provider=""):
    """Adds lines to the top of config.toml, and to its end, where the provider's table is."""
    file = home / ".codex/config.toml"
    file.write_text(f"{top}\n{file.read_text()}{provider}\n")


def use_openai_login(home, url, monkeypatch):
    """Makes the scripted provider take the login that OpenAI's would, and serve its refresh."""
    file = home / ".codex/config.toml"
    file.write_text(file.read_text().replace('env_key = "SCRIPTED_MODEL_KEY"', ""))
    top = f'chatgpt_base_url = "{url}"\nfeatures.enable_request_compression = false'
    configure(home, top, "requires_openai_auth = true")
    monkeypatch.setenv("CODEX_REFRESH_TOKEN_URL_OVERRIDE", f"{url}/oauth/responses")


def store_subscription(home):
    """Writes a made-up ChatGPT login, and returns its token."""
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}
    claims = json.dumps({"exp": 4_000_000_000, "https://api.openai.com/auth": account})
    token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.dummy"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "x", "account_id": "a"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now}
    put(home / ".codex/auth.json", json.dumps(login))
    return token


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture(name="home")
def outside_tmp(request, home, monkeypatch):
    """A home outside /tmp, as a user's is, or else below the folder that the test names."""
    with tempfile.TemporaryDirectory(dir=getattr(request, "param", "/var/tmp")) as folder:
        shutil.copytree(home, Path(folder, "home"))
        monkeypatch.setenv("HOME", f"{folder}/home")
        yield Path(folder, "home")
