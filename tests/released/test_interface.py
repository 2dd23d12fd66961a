"""Checks that all that release 0.1.0 documented is still there. Additions are free.

Users' scripts, settings and agents depend on these names, and cannot be changed with the code.
"""

import json
import re

import pytest

from tests.released import interface, stored

pytestmark = pytest.mark.slow


RELEASED = json.loads((stored.RELEASE / "interface.json").read_text())


def missing(old, new):
    """Maps each name in `old` to those of its items that `new` lacks, if there are any."""
    lost = {name: sorted(set(items) - set(new.get(name, ()))) for name, items in old.items()}
    return {name: items for name, items in lost.items() if items}


def test_every_command_and_option_is_still_offered(colony):
    commands = RELEASED["commands"]
    pages = interface.outputs(colony, [f"{command} --help" for command in commands])
    offered = {
        command: re.findall(r"(?<![\w-])--[a-z-]+", page)
        for command, page in zip(commands, pages.values(), strict=True)
    }

    assert missing(commands, offered) == {}


def test_every_setting_keeps_its_default_and_its_choices(colony):
    schema = json.loads((interface.DOCS / "schemas" / "settings.json").read_text())
    assert json.loads(colony.run("schema", "settings")) == schema
    old, new = RELEASED["settings"], interface.settings()

    def column(settings, name, fallback):
        return {key: settings[key].get(name, fallback) for key in old if key in settings}

    assert column(new, "default", None) == column(old, "default", None)
    limited = {key: choices for key, choices in column(old, "choices", []).items() if choices}
    assert missing(limited, column(new, "choices", [])) == {}


def test_exit_codes_and_an_agents_variables_are_the_same(colony):
    codes, variables = interface.endings(colony)

    assert codes == RELEASED["exit codes"]
    for role, old in RELEASED["variables"].items():
        assert missing({role: old}, variables) == {}
        # Where a slot keeps its files is no promise.
        fixed = {name: value for name, value in old.items() if "@WORK@" not in value}
        assert {name: variables[role][name] for name in fixed} == fixed


@pytest.mark.parametrize("samples", [False, True], ids=["recorded", "samples"])
def test_every_json_key_is_still_printed(colony, samples):
    stored.restore(colony)
    if samples:
        stored.add_samples(colony)
    found = interface.answers(colony, interface.SAMPLE_READERS if samples else interface.READERS)

    old = RELEASED["json of samples" if samples else "json"]
    assert missing(old, interface.json_keys(found)) == {}
