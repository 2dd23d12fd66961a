"""Reads and checks colony.toml. Every setting has its default and its meaning here."""

import difflib
import posixpath
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from colony.errors import ColonyError
from colony.files import MB, read_text
from colony.plan.models import HALF_LIFE, OPEN_PROPOSALS

AGENT_CLIS = {
    "codex": "colony.agents.codex:Codex",
    "claude": "colony.agents.claude:Claude",
}
"""The registry of agent CLIs: each one's name, and its subclass of `agents.adapter.Adapter`.

The first that is installed and logged in is the default agent. The table is here, and
`agents.registry` imports what it names, so that reading colony.toml refuses an unknown agent
without loading any adapter.
"""


def _refuse_no_break_space(command: str) -> str:
    if "\xa0" in command:
        raise ValueError("it has a no-break space, as if copied from a web page; type it again")
    return command


def _inside_repository(folder: str) -> str:
    """Returns a folder's path normalised, with "" for the top. Raises if it leads outside."""
    tidy = posixpath.normpath(folder)
    if tidy.startswith("/") or tidy.partition("/")[0] == "..":
        raise ValueError("it must be a folder of the repository, written from its top")
    return "" if tidy == "." else tidy


Folder = Annotated[str, AfterValidator(_inside_repository)]
Shell = Annotated[str, AfterValidator(_refuse_no_break_space)]


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", defer_build=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class Sensor(Table):
    kind: Literal["junit", "exit", "number"] = "exit"
    """junit: per test, from `$COLONY_REPORT`; exit: the exit code; number: the last line."""
    command: Shell = Field(min_length=1)
    """A shell command, run in a clean checkout."""
    folder: Folder = ""
    """The folder that it runs in, from the top of the repository, with that project's tools."""
    when: Literal["merge", "watch"] = "merge"
    """merge: before every landing; watch: in the background and before completion."""
    weight: float = Field(1, gt=0)
    """Its share of the health score."""
    timeout_seconds: float = Field(1800, gt=0)
    """After this long the sensor could not run."""
    direction: Literal["higher", "lower"] = "higher"
    """For a number: which way is better."""
    tolerance: float = Field(0, ge=0)
    """For a number: how far it may fall behind the last and the best value."""
    target: float | None = None
    """For a number: the value to reach."""
    files: list[str] = []
    """Globs of further files that decide what it runs; a change to one is held."""

    @property
    def shell(self) -> str:
        """The command as one would type it at the top of the repository."""
        return f"cd {shlex.quote(self.folder)} && {self.command}" if self.folder else self.command


class Generator(Table):
    command: Shell = Field(min_length=1)
    """A shell command that writes the files. It runs when two changes have both altered one."""
    files: list[str] = Field(min_length=1)
    """Globs of the committed files that it writes, from the top of the repository."""
    folder: Folder = ""
    """The folder that it runs in, after set-up and with that project's tools."""


class WorkspaceSettings(Table):
    setup: Shell | None = None
    """Run in a new worktree and when its manifests change. Detected if unset; "" for none."""
    setup_seconds: float = Field(1800, gt=0)
    """The time limit of the set-up command."""
    copy_files: list[str] = Field([], alias="copy")
    """Globs of ignored files to copy into every worktree; they never land."""
    first_port: int = Field(20000, ge=1024, le=65000)
    """Where the slots' port ranges start."""
    ports: int = Field(20, gt=0)
    """How many ports each slot has."""


class BranchSettings(Table):
    name: str = Field("colony/{goal}", min_length=1)
    """The name of a new plan's branch, in which `{goal}` stands for the goal's title."""
    follow_base: bool = True
    """Merge the base branch in at the start of a run, and before the goal is validated."""


class Limits(Table):
    iteration_seconds: float = Field(3600, gt=0)
    """The longest that one agent turn may take."""
    idle_seconds: float = Field(900, gt=0)
    """The longest with no event from the agent and no command running."""
    attempts: int = Field(3, gt=0)
    """Failed attempts before a task is blocked."""
    turns: int = Field(10, gt=0)
    """Turns that end in partial work or a conflict before a task is blocked."""
    backoff_seconds: float = Field(30, gt=0)
    """The first wait after an outage, or a limit with no stated reset. It doubles, up to 32x."""
    outage_seconds: float = Field(4 * 3600, gt=0)
    """How long an outage may last before the run stops."""
    transcript_mb: float = Field(20, gt=0)
    """The size of one transcript; past it, only the start and the end are kept."""
    logs_mb: float = Field(1000, gt=0)
    """The size of all transcripts; past it, the oldest go."""
    paid_overage: bool = False
    """Go on past a subscription's limit, on paid extra usage or credits."""


class RoleSettings(Table):
    agent: str | None = None
    """codex, claude, or a name from `[agents]`."""
    model: str | None = None
    """Passed to the agent's CLI; unset, the CLI chooses."""
    effort: str | None = None
    """Reasoning effort, in the CLI's own words."""


class ReviewerSettings(RoleSettings):
    other_cli: bool = False
    """Reviewer only: Claude reviews what Codex wrote and the reverse, where both are usable."""


class RolesSettings(Table):
    implementer: RoleSettings = RoleSettings()
    reviewer: ReviewerSettings = ReviewerSettings()
    simplifier: RoleSettings = RoleSettings()
    validator: RoleSettings = RoleSettings()
    bootstrap: RoleSettings = RoleSettings()
    scout: RoleSettings = RoleSettings()
    setup: RoleSettings = RoleSettings()


class Escalation(RoleSettings):
    after: int = Field(1, gt=0)
    """Failed attempts after which a task goes to this agent, model or effort."""
    fan_out: int = Field(1, gt=0)
    """How many turns then try it side by side, each with a different approach."""


class AgentSettings(Table):
    command: list[str] | None = Field(None, min_length=1)
    """Any CLI: it runs in the worktree with the prompt on stdin."""
    fallback: str | None = None
    """The agent to use while this one is at a usage limit."""
    writable: list[str] = []
    """Folders that this command must write, such as its own session store."""
    keys: list[str] = []
    """Environment variables with model keys that this command needs; hidden from sensors."""
    mcp_servers: list[str] = []
    """For codex and claude: which of your MCP servers it may use. They run outside the sandbox."""


class SandboxSettings(Table):
    network: bool | list[str] = True
    """true, false, or the domains that agents' commands, set-up and sensors may reach."""
    local_services: bool = False
    """Let them reach services on this machine that are otherwise closed, such as a database."""
    writable: list[str] = []
    """Further folders that agents, set-up and sensors may write."""
    readable: list[str] = []
    """Further files, folders and sockets that they may read."""
    env: list[str] = []
    """Further variables that they get, although these hold or lead to a credential."""
    hide: list[str] = []
    """Further files and folders that they may not read."""


class GateSettings(Table):
    require_tests: bool = True
    """false lets changes land in a project that has no sensor."""
    protected: list[str] = []
    """Globs of paths that agents may not change."""
    allow_secrets: list[str] = []
    """Globs of paths that may hold keys, such as test fixtures."""
    max_file_mb: float = Field(5, gt=0)
    """A larger file does not land."""
    max_diff_lines: int = Field(5000, gt=0)
    """A change with more added and removed lines, lock files aside, is held."""
    max_report_mb: float = Field(200, gt=0)
    """A sensor with a larger report could not run."""
    reruns: int = Field(20, ge=5)
    """The most times that a failed test is rerun, on the change and on its parent."""
    noticing_runs: float = Field(6, ge=0)
    """The time for seeing whether tests notice a change, in runs of the suite. 0 turns that off."""
    batch: int = Field(32, gt=0)
    """The most changes that are tested together."""
    revert_score: float = Field(0.9, gt=0)
    """A landing suspected this strongly of a regression is reverted."""
    pause_score: float = Field(0.5, gt=0)
    """From this suspicion, work in its area pauses and a repair is filed."""


class BreakerSettings(Table):
    floor: float = Field(0.6, ge=0, le=1)
    """It opens when health falls through this."""
    drop: float = Field(0.15, gt=0, le=1)
    """It opens when health falls by more than this within the window."""
    window: int = Field(10, gt=0)
    """The window, in landings."""
    reverts: int = Field(3, gt=0)
    """It opens after this many reverts within the window."""
    failures: int = Field(6, gt=0)
    """It opens after this many failed attempts in a row, over at least three tasks."""


class SignalsSettings(Table):
    half_life: int = Field(HALF_LIFE, gt=0)
    """The iterations over which a signal's strength halves."""
    open_proposals: int = Field(OPEN_PROPOSALS, ge=0)
    """The most untried tasks that consensus may have made; 0 leaves every signal to a person."""


class NotifySettings(Table):
    urls: list[str] = []
    """Apprise URLs; needs the `notify` extra."""
    command: list[str] = []
    """A command that gets the message on stdin and the occasion in `COLONY_EVENT`."""
    wait_seconds: float = Field(1800, ge=0)
    """A wait of at least this long is notified."""


class ClusterSettings(Table):
    tls_ca: str | None = None
    """The certificate authority that signed every machine's certificate."""
    tls_cert: str | None = None
    """The coordinator's certificate."""
    tls_key: str | None = None
    """The coordinator's private key."""
    lease_seconds: float = Field(60, gt=0)
    """How long a worker may be out of touch before its job is ended and retried."""


class Settings(Table):
    sensors: dict[str, Sensor] = {}
    generators: dict[str, Generator] = {}
    workspace: WorkspaceSettings = WorkspaceSettings()
    branch: BranchSettings = BranchSettings()
    limits: Limits = Limits()
    roles: RolesSettings = RolesSettings()
    escalation: Escalation | None = None
    agents: dict[str, AgentSettings] = {}
    sandbox: SandboxSettings = SandboxSettings()
    gate: GateSettings = GateSettings()
    breaker: BreakerSettings = BreakerSettings()
    signals: SignalsSettings = SignalsSettings()
    notify: NotifySettings = NotifySettings()
    cluster: ClusterSettings = ClusterSettings()

    @model_validator(mode="after")
    def _agents_exist(self) -> Self:
        for name, agent in self.agents.items():
            if agent.command is None and name not in AGENT_CLIS:
                raise ValueError(f'[agents.{name}] needs a command, such as ["{name}", "--yes"].')
        wanted = [role.agent for _, role in self.roles]
        wanted += [agent.fallback for agent in self.agents.values()]
        wanted += [self.escalation.agent] if self.escalation else []
        for name in filter(None, wanted):
            if problem := self.unknown_agent(name):
                raise ValueError(problem)
        return self

    def unknown_agent(self, name: str) -> str | None:
        """Returns the error message for a name that no agent has, or else None."""
        known = sorted({*AGENT_CLIS, *self.agents})
        if name in known:
            return None
        return f"There is no agent {name!r}. Use {', '.join(known)}, or add [agents.{name}]."


def load_settings(path: Path) -> Settings:
    """Returns the settings in the file, or the defaults if there is none. Raises on a mistake."""
    if not path.exists():
        return Settings()
    try:
        return Settings.model_validate(tomllib.loads(read_text(path, MB)))
    except tomllib.TOMLDecodeError as error:
        raise ColonyError(f"{path} is not valid TOML: {error}.", "Correct that line.") from error
    except RecursionError as error:
        raise ColonyError(
            f"{path} nests its lists or tables too deeply.", "No setting needs more than three."
        ) from error
    except ValidationError as error:
        problems = [_problem(e["type"], e["loc"], e["msg"]) for e in error.errors()]
        raise ColonyError(f"{path}: " + "\n".join(problems)) from error


def _problem(kind: str, place: Sequence[str | int], message: str) -> str:
    """Returns one validation error as a sentence, with the nearest key for an unknown one."""
    key = ".".join(map(str, place))
    if kind != "extra_forbidden":
        message = message.removeprefix("Value error, ")
        return f"{key}: {message}." if key else message
    known = _keys_of(place[:-1])
    nearest = difflib.get_close_matches(str(place[-1]), known, n=1, cutoff=0)[0]
    return f"unknown key {key}. Did you mean {nearest}? The keys there are {', '.join(known)}."


def _keys_of(place: Sequence[str | int]) -> list[str]:
    """Returns the keys that the table at this place allows."""
    schema = Settings.model_json_schema()
    table: dict[str, Any] = schema
    for name in place:
        table = table.get("properties", {}).get(name) or table["additionalProperties"]
        if reference := table.get("anyOf", [table])[0].get("$ref"):
            table = schema["$defs"][reference.rpartition("/")[2]]
    return list(table["properties"])
