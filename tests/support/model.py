"""A scripted model on loopback that both real CLIs can talk to.

    with Model([shell("echo hi > a.txt"), say("Done.")]) as model: ...

A script is a list of steps, one for each request, whose last repeats. Or it is a function from
the Request to a step, which suits concurrent agents and different roles:

    Model(lambda r: r.play([shell("make"), say("Built.")]) if "builder" in r.prompt else say("No."))

Every step takes `delay` (seconds), `headers` and `tokens` (input, cached, output).
"""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass(frozen=True)
class Step:
    kind: str
    value: object = None
    delay: float = 0
    headers: dict = field(default_factory=dict)
    tokens: tuple = (100, 0, 20)


def say(text, **options):
    """Ends the turn with a message."""
    return Step("say", text, **options)


def shell(command, **options):
    return Step("shell", command, **options)


def write(path, text, **options):
    """Makes a file with the CLI's own editing tool."""
    return Step("write", (str(path), text), **options)


def tool(name, arguments, **options):
    return Step("tool", (name, arguments), **options)


def error(status, message="Scripted failure.", type="api_error", extra=None, **options):
    """An HTTP error; `extra` goes into the body's error object."""
    return Step("error", (status, {"type": type, "message": message, **(extra or {})}), **options)


def stream_error(code, message="Scripted failure.", **options):
    return Step("stream-error", {"type": code, "code": code, "message": message}, **options)


def cut():
    """Drops the connection after the stream has begun."""
    return Step("cut")


def stall():
    """Begins the stream and never goes on."""
    return Step("stall")


def silence():
    """Never answers."""
    return Step("silence")


def quota_headers(used, resets_at, minutes=300):
    """How either provider reports a subscription window; `used` is from 0 to 1."""
    window = "5h" if minutes == 300 else "7d"
    status = "rejected" if used >= 1 else "allowed"
    anthropic = {
        "status": status,
        "reset": int(resets_at),
        "representative-claim": "five_hour" if minutes == 300 else "seven_day",
        f"{window}-utilization": used,
        f"{window}-reset": int(resets_at),
        f"{window}-status": status,
    }
    openai = {"used-percent": used * 100, "window-minutes": minutes, "reset-at": int(resets_at)}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in anthropic.items()} | {
        f"x-codex-primary-{name}": value for name, value in openai.items()
    }


def usage_limit(resets_at):
    """A subscription's limit. Claude sees it as one only with `subscription=True`."""
    extra = {"plan_type": "plus", "resets_at": int(resets_at)}
    headers = quota_headers(1, resets_at)
    return error(429, "Limit reached.", "usage_limit_reached", extra, headers=headers)


def _text(content):
    if isinstance(content, list):
        return "\n".join(_text(part) for part in content)
    return content.get("text", "") if isinstance(content, dict) else content or ""


def _is_follow_up(item):
    return item.get("role") == "user" and "# A follow-up from Colony" in _text(item["content"])


@dataclass(frozen=True)
class Request:
    cli: str
    body: dict
    key: str

    @property
    def _items(self):
        return self.body["input" if self.cli == "codex" else "messages"]

    @property
    def prompt(self):
        """All that was said as the user: Colony's prompt, and what the CLI puts around it."""
        return "\n".join(_text(i["content"]) for i in self._items if i.get("role") == "user")

    @property
    def follow_up(self):
        """Colony's latest follow-up, if it has continued this conversation."""
        return _text(self._this_turn[0].get("content")) if _is_follow_up(self._this_turn[0]) else ""

    @property
    def _this_turn(self):
        starts = [at for at, item in enumerate(self._items) if _is_follow_up(item)]
        return self._items[max(starts, default=0) :]

    @property
    def outputs(self):
        """The text of each tool result so far in this turn."""
        items = self._this_turn
        if self.cli == "codex":
            return [_text(i["output"]) for i in items if "output" in i]
        parts = [p for i in items if isinstance(i["content"], list) for p in i["content"]]
        return [_text(part.get("content")) for part in parts if part["type"] == "tool_result"]

    @property
    def results(self):
        """How many tool results there are so far."""
        return len(self.outputs)

    @property
    def everything(self):
        return json.dumps(self.body, ensure_ascii=False)

    def play(self, steps):
        """The step that this turn has reached; the last repeats."""
        return steps[min(self.results, len(steps) - 1)]


def _openai_item(step):
    call = {"call_id": f"call_{next(_ids)}"}
    if step.kind == "write":
        path, text = step.value
        added = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
        return call | {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
    if step.kind in ("shell", "tool"):
        command = ("exec_command", {"cmd": step.value, "yield_time_ms": 30_000})
        name, arguments = command if step.kind == "shell" else step.value
        return call | {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    content = [{"type": "output_text", "text": str(step.value)}]
    return {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": content}


def _openai_stream(step):
    response = {"id": f"resp_{next(_ids)}"}
    yield "response.created", {"response": response}
    if step.kind == "stream-error":
        yield "response.failed", {"response": response | {"status": "failed", "error": step.value}}
        return
    yield "response.output_item.done", {"item": _openai_item(step)}
    fresh, cached, output = step.tokens
    usage = {
        "input_tokens": fresh + cached,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output,
        "total_tokens": fresh + cached + output,
    }
    yield "response.completed", {"response": response | {"usage": usage}}


def _anthropic_stream(step, model):
    fresh, cached, output = step.tokens
    usage = {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    if step.kind == "stream-error":
        yield "error", {"error": step.value}
        return
    if step.kind == "say":
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.value}
    else:
        if step.kind == "write":
            name, arguments = "Write", dict(zip(("file_path", "content"), step.value, strict=True))
        else:
            name, arguments = (
                step.value if step.kind == "tool" else ("Bash", {"command": step.value})
            )
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    reason = "end_turn" if step.kind == "say" else "tool_use"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}
    yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._refuse(error(404))

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        endpoint = self.path.partition("?")[0].rpartition("/")[2]
        cli = {"responses": "codex", "messages": "claude"}.get(endpoint)
        with suppress(ConnectionError):
            if cli is None:
                return self._refuse(error(404))
            key = self.headers.get("x-api-key") or self.headers.get("authorization", "")
            request = Request(cli, json.loads(body), key.removeprefix("Bearer "))
            self._answer(request, self.server.step_for(request))
        return None

    def _answer(self, request, step):
        if self.server.closed.wait(None if step.kind == "silence" else step.delay):
            return
        if step.kind == "error":
            self._refuse(step)
            return
        codex = request.cli == "codex"
        events = _openai_stream(step) if codex else _anthropic_stream(step, request.body["model"])
        chunks = [
            f"event: {k}\ndata: {json.dumps({'type': k, **v})}\n\n".encode() for k, v in events
        ]
        self._start(200, "text/event-stream", sum(map(len, chunks)), step)
        self.wfile.write(b"".join(chunks[:1] if step.kind in ("cut", "stall") else chunks))
        if step.kind == "stall":
            self.server.closed.wait()

    def _refuse(self, step):
        status, problem = step.value
        body = json.dumps({"type": "error", "error": problem}).encode()
        self._start(status, "application/json", len(body), step)
        self.wfile.write(body)

    def _start(self, status, content_type, length, step):
        self.send_response(status)
        usual = {"content-type": content_type, "content-length": length, "connection": "close"}
        for name, value in (usual | step.headers).items():
            self.send_header(name, str(value))
        self.end_headers()


class Model(ThreadingHTTPServer):
    """`url` is where it listens and `requests` what it was asked. `script` may be replaced."""

    request_queue_size = 64

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.requests = []
        self.closed = threading.Event()
        self._lock = threading.Lock()

    def step_for(self, request):
        with self._lock:
            number = len(self.requests)
            self.requests.append(request)
        script = self.script
        return script(request) if callable(script) else script[min(number, len(script) - 1)]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()
