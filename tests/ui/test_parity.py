"""The command line, HTTP and MCP give the same answers, and each names a missing extra."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from colony import extras
from colony.cli import live
from colony.errors import ColonyError
from colony.operations.commands import LeaveSignal
from colony.plan.models import Outsider
from colony.plan.store import PlanStore
from tests.support.colonies import COLONY
from tests.ui.clients import mcp_tools, served

JSON_REPORTS = [("status",), ("triage",), *(("explain", n) for n in ("T-006", "S-001", "ledger"))]
JSON_REPORTS.append(("diff", "T-006"))


@pytest.mark.slow
def test_json_http_and_mcp_return_the_same_read_models(odd):
    signal = LeaveSignal(kind="bug", text="Dates parse twice.", path="ledger/core.py")
    PlanStore(odd).apply([signal], Outsider(iteration=3, role="reviewer"))
    with served(odd) as site, mcp_tools(odd.checkout) as call:
        for question, *names in JSON_REPORTS:
            command = [*COLONY, question, *names, "--json"]
            printed = json.loads(subprocess.check_output(command, cwd=odd.checkout))
            query = "".join(f"?name={name}" for name in names)
            failed, (text,) = call(question, **({"name": names[0]} if names else {}))
            assert not failed and printed
            assert printed == site.json(f"/api/{question}{query}") == json.loads(text)


@pytest.mark.parametrize(
    ("extra", "module"), [("watch", "textual"), ("serve", "uvicorn"), ("mcp", "mcp")]
)
def test_a_missing_extra_is_named_with_its_install_command(extra, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ColonyError) as error:
        getattr(live, extra)()
    assert f"`{extra}` extra ({module})" in error.value.cause
    assert f'`./install.sh`, or `pip install ".[{extra}]"`' in error.value.fix


def test_the_extras_are_those_of_the_package_and_of_the_installer():
    root = Path(__file__).parents[2]
    declared = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    assert set(declared["optional-dependencies"]) - {"all", "dev"} == set(extras.MODULES)
    installed = [name for name in extras.MODULES if name not in extras.NOT_IN_THE_INSTALLER]
    assert f".[{','.join(installed)}]" in (root / "install.sh").read_text()
