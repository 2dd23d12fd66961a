"""Any command as an agent: the prompt on stdin, the exit code as its word."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from colony.agents.adapter import End, Entries, Launch, Progress, TurnSpec, executable
from colony.agents.box import Box
from colony.agents.sandbox import check_sandbox, confine
from colony.errors import ColonyError


class Command:
    reports: frozenset[str] = frozenset()

    def __init__(self, name: str) -> None:
        self.name = name
        self.progress = Progress()

    def check(self, box: Box) -> str:
        program = self._command(box)[0]
        check_sandbox(box)
        return program

    @contextmanager
    def launch(self, spec: TurnSpec, box: Box) -> Iterator[Launch]:
        argv, agent = self._command(box), box.settings.agents[self.name]
        box = replace(box, writable=(*box.writable, *box.named(agent.writable)))
        env = box.environment(agent.keys)
        chosen = {"COLONY_MODEL": spec.model, "COLONY_EFFORT": spec.effort}
        env |= {name: value for name, value in chosen.items() if value}
        with confine(argv, box, env) as confined:
            yield Launch(confined, env)

    def _command(self, box: Box) -> list[str]:
        if box.enabled and isinstance(box.settings.sandbox.network, list):
            raise ColonyError(
                f"Only codex and claude can keep to a list of domains, and {self.name} cannot.",
                "Set sandbox.network to true or false in colony.toml.",
            )
        return executable(self.name, box, f"Install it, or correct [agents.{self.name}] command.")

    def read(self, lines: str) -> Entries:
        yield "output", lines

    def refresh(self) -> None:
        pass

    def exited(self, code: int, stderr: str) -> End:
        if code == 0:
            return End("finished")
        return End("crashed", f"{self.name} exited with code {code}. {stderr}")
