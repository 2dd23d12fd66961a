"""Any command as an agent: the prompt on stdin, the exit code as its word."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from colony.agents.adapter import End, Entries, Launch, Progress, TurnSpec, executable
from colony.errors import ColonyError
from colony.sandbox.backends import check_sandbox, confine
from colony.sandbox.sandbox import Sandbox


class Command:
    reports: frozenset[str] = frozenset()

    def __init__(self, name: str) -> None:
        self.name = name
        self.progress = Progress()

    def check(self, sandbox: Sandbox) -> str:
        program = self._command(sandbox)[0]
        check_sandbox(sandbox)
        return program

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        argv, agent = self._command(sandbox), sandbox.settings.agents[self.name]
        sandbox = replace(sandbox, writable=(*sandbox.writable, *sandbox.named(agent.writable)))
        env = sandbox.environment(agent.keys)
        chosen = {"COLONY_MODEL": spec.model, "COLONY_EFFORT": spec.effort}
        env |= {name: value for name, value in chosen.items() if value}
        with confine(argv, sandbox, env) as confined:
            yield Launch(confined, env)

    def _command(self, sandbox: Sandbox) -> list[str]:
        if sandbox.enabled and isinstance(sandbox.settings.sandbox.network, list):
            raise ColonyError(
                f"Only codex and claude can keep to a list of domains, and {self.name} cannot.",
                "Set sandbox.network to true or false in colony.toml.",
            )
        return executable(
            self.name, sandbox, f"Install it, or correct [agents.{self.name}] command."
        )

    def read(self, lines: str) -> Entries:
        yield "output", lines

    def refresh(self) -> None:
        pass

    def exited(self, code: int, stderr: str) -> End:
        if code == 0:
            return End("finished")
        return End("crashed", f"{self.name} exited with code {code}. {stderr}")
