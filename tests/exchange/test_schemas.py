import json
import tomllib
from pathlib import Path

from jsonschema import Draft202012Validator

ROOT = Path(__file__).parents[2]
SHELL_TOOL_PLAN = {
    "project": "shop",
    "branchName": "",
    "goalFile": "",
    "tasks": [
        {
            "id": "T-001",
            "title": "Cart",
            "subtasks": [{"description": "Add", "done": True}],
            "votes": [{"iteration": 0, "role": "bootstrap", "value": 1, "reason": "First"}],
            "comments": [{"iteration": 2, "role": "reviewer", "message": "Fine"}],
            "status": "in-progress",
            "createdBy": {"iteration": 0, "role": "bootstrap"},
            "claimedBy": None,
            "splitFrom": None,
            "ownKey": 1,
        }
    ],
    "metadata": {
        "totalIterations": 1,
        "iterationLog": [{"iteration": 1, "role": "implementer", "taskWorked": None}],
    },
}


def validator(name):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_plans_validate(project):
    project.take("- [x] T1 One\n- [ ] T2 Two (after T1)\n")
    plan = validator("plan")
    for path in (ROOT / "plan.json.example", project.path / "agent-colony" / "plan.json"):
        plan.validate(json.loads(path.read_text()))
    plan.validate(SHELL_TOOL_PLAN)
    assert not plan.is_valid({"tasks": [{"id": "T-001", "title": "Cart", "status": "finished"}]})
    assert not plan.is_valid({"tasks": [{"id": "T-001", "title": "Cart", "dependsOn": "T-002"}]})


def test_settings_validate():
    settings = validator("settings")
    settings.validate(tomllib.loads('[workspace]\ncopy = [".env"]\n[sensors.t]\ncommand = "make"'))
    assert not settings.is_valid({"limits": {"atempts": 3}})
    assert not settings.is_valid({"limits": {"attempts": 0}})
