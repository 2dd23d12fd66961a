"""A stand-in for the model, on loopback, that has Claude run one command."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@contextmanager
def serving(command: str) -> Iterator[dict[str, str]]:
    """Yields the variables that lead Claude to a model whose one act is to run the command."""
    key = f"stand-in-{secrets.token_hex(8)}"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.headers.get("x-api-key") != key:
                self.send_error(401)
                return
            events = _answer(None if b'"tool_use_id"' in request else command)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for kind, event in events:
                data = json.dumps({"type": kind, **event})
                self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            direct = dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1")
            yield {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key, **direct}
        finally:
            server.shutdown()


def _answer(command: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the events of a message that runs the command or, with None, ends the turn."""
    usage = {"input_tokens": 0, "output_tokens": 0}
    message = {"id": f"msg_{secrets.token_hex(4)}", "type": "message", "role": "assistant"}
    block: dict[str, Any] = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if command is not None:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    reason = "end_turn" if command is None else "tool_use"
    yield "message_start", {"message": {**message, "model": "none", "content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}
