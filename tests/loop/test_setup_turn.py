"""Where detection fails, an agent is asked once, and what it proposes is proven."""

import json
import tomllib

import pytest

from tests.support.colonies import Colony

FILES = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "import os, pytest\nfrom calc import add\n"
    "@pytest.mark.skipif('MODE' not in os.environ, reason='no MODE')\n"
    "def test_add():\n    assert add(1, 2) == 3\n",
}
WORKS = '[sensors.tests]\nkind = "junit"\ncommand = "MODE=on pytest"\n'


@pytest.fixture
def colony(tmp_path):
    colony = Colony(tmp_path, FILES)
    colony.configure(sensors="")
    colony.tasks("note", "break")
    yield colony
    colony.close()


def propose(colony, text):
    (colony.shared / "proposal").write_text(text)
    colony.agent("""
        on setup && cp "$SHARED/proposal" colony-setup.toml
        on T-002 && sed -i 's/+/-/' calc.py
    """)


def test_a_proven_proposal_gates_the_run_and_is_kept(colony):
    propose(colony, WORKS)
    colony.build("3", code=3)
    assert colony.turns() == ["setup", "T-001", "T-002"]
    assert "Every test is skipped" in colony.prompt(1)
    assert colony.landed() == ["T-001"] and "colony-setup.toml" not in colony.files()
    assert "from the setup turn" in colony.run("report")
    colony.build("1", code=3)
    assert colony.turns().count("setup") == 1

    settings = colony.path / "colony.toml"
    settings.write_text("# Mine.\n" + settings.read_text())
    found = json.loads(colony.run("init", "--write", "--json"))
    assert found["proof"]["sensors"][0]["failed"]
    assert settings.read_text().startswith("# Mine.\n")
    assert tomllib.loads(settings.read_text())["sensors"] == tomllib.loads(WORKS)["sensors"]


@pytest.mark.parametrize(
    ("proposal", "cause"),
    [
        (WORKS + '[workspace]\ncopy = [".env"]\n', "workspace.copy: Extra inputs"),
        (WORKS + '[sandbox]\nwritable = ["~"]\n', "sandbox: Extra inputs"),
        (WORKS + 'when = "watch"\n', "sensors.tests.when: Extra inputs"),
        ('[sensors.tests]\ncommand = "true"\n', "does not fail when"),
    ],
)
def test_a_proposal_that_widens_or_proves_nothing_ends_the_run(colony, proposal, cause):
    propose(colony, proposal)
    output = " ".join(colony.build(code=1).split())
    assert cause in output and "Every test is skipped" in output
    assert colony.turns() == ["setup"] and colony.landed() == []
