"""Behind a proxy that needs a password, commands keep the proxy of the CLI's own sandbox."""

import pytest

from tests.support.model import say, shell


@pytest.mark.real_cli
def test_commands_get_the_sandboxs_proxy_and_no_password(bench, serve, cli, monkeypatch):
    model = serve([shell("env | grep -i ^https_proxy= > seen"), say("Done.")])
    address = model.url.removeprefix("http://")
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:fake-Password-1@{address}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    bench.configure(sandbox={"network": ["example.invalid"]})
    assert bench.turn(cli).ending == "finished"
    seen = (bench.tree / "seen").read_text()
    assert [word for word in ("HTTPS_PROXY", address, "Password") if word in seen] == [
        "HTTPS_PROXY"
    ]
