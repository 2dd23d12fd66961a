"""Steps of the scripted model that only Codex has, and files for its tests."""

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


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
