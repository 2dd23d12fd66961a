"""`colony serve` and `colony mcp` as real processes, with a client for each."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.colonies import COLONY


@dataclass
class Site:
    process: subprocess.Popen
    port: int
    password: str

    def ask(self, path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def json(self, path):
        response = self.ask(path)
        assert response.status == 200, response.text
        return json.loads(response.text)


@contextmanager
def served(paths, colony=COLONY):
    command = [*colony, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=paths.checkout, stdout=subprocess.PIPE, text=True) as run:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)/ ", run.stdout.readline())[1])
            yield Site(run, port, run.stdout.readline().split()[-1])
        finally:
            run.terminate()


@contextmanager
def mcp_tools(folder, **env):
    """A function that calls a tool, and returns whether it failed and the texts of its answer."""
    server = StdioServerParameters(
        command=COLONY[0], args=["-P", *COLONY[1:], "mcp"], cwd=folder, env={**os.environ, **env}
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def call(tool, **arguments):
            result = portal.call(client.call_tool, tool, arguments)
            return bool(result.is_error), [part.text for part in result.content]

        yield call
