"""Runs a CLI that has no sandbox of its own, such as any command from `[agents]`, in Colony's."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from colony.agents.adapter import Adapter, End, Entries, Launch, TurnSpec
from colony.errors import ColonyError
from colony.sandbox.backends import check_sandbox, confine
from colony.sandbox.sandbox import Sandbox


class Command(Adapter):
    """Any command as an agent. It gets the prompt on stdin, and exit code 0 means finished."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.install_fix = f"Install it, or correct [agents.{name}] command."

    def check(self, sandbox: Sandbox) -> str:
        _refuse_domain_list(self.name, sandbox)
        program = self.executable(sandbox)[0]
        check_sandbox(sandbox)
        return program

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        argv, agent = self.executable(sandbox), sandbox.settings.agents[self.name]
        writable = sandbox.resolve_all(agent.writable)
        with launch_confined(argv, spec, sandbox, agent.keys, writable) as launch:
            yield launch

    def read(self, lines: str) -> Entries:
        yield "output", lines

    def exited(self, code: int, stderr: str) -> End:
        if code == 0:
            return End("finished")
        return End("crashed", f"{self.name} exited with code {code}. {stderr}")


@contextmanager
def launch_confined(
    argv: Sequence[str],
    spec: TurnSpec,
    sandbox: Sandbox,
    keys: Collection[str],
    writable: Sequence[Path],
) -> Iterator[Launch]:
    """Yields a launch of the whole CLI inside Colony's sandbox.

    The CLI and its commands get the model keys in `keys`. They may also write the folders in
    `writable`, and read the login files at the top of those.
    """
    _refuse_domain_list(spec.agent, sandbox)
    sandbox = replace(sandbox, writable=(*sandbox.writable, *writable))
    env = sandbox.environment(keys)
    chosen = {"COLONY_MODEL": spec.model, "COLONY_EFFORT": spec.effort}
    env |= {name: value for name, value in chosen.items() if value}
    with confine(argv, sandbox, env) as confined:
        yield Launch(confined, env)


def _refuse_domain_list(name: str, sandbox: Sandbox) -> None:
    if sandbox.enabled and isinstance(sandbox.settings.sandbox.network, list):
        raise ColonyError(
            f"Only codex and claude can keep to a list of domains, and {name} cannot.",
            "Set sandbox.network to true or false in colony.toml.",
        )
