"""The Codex CLI: how to start it, and what its events mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from colony.agents import host, logins, placeholders
from colony.agents.adapter import End, Entries, Launch, Progress, TurnSpec, events, executable
from colony.agents.box import Box
from colony.agents.codex_errors import classify
from colony.agents.codex_session import Session
from colony.agents.instructions import CODEX_FILES, project_instructions
from colony.agents.sandbox import TRIAL, check_confinement, codex_profile, toml
from colony.journal.events import Usage

INSTALL = "Install it with `npm install -g @openai/codex`, or choose another with --agent."
UPDATE = "Check Codex's config.toml, and update it: `npm install -g @openai/codex@latest`."


class Codex:
    reports = frozenset({"tokens", "quota"})

    def __init__(self) -> None:
        self.progress = Progress()
        self._session: Session | None = None

    def check(self, box: Box) -> str:
        command, (env, _) = executable("codex", box, INSTALL), _environments(box)
        version = host.version(command, env, UPDATE)
        if box.enabled:
            trial = [*command, "sandbox", *_confinement(box), "--", "/bin/sh", "-c", TRIAL]
            trial = host.with_private_tmp(trial, box, env, logins.codex_home())
            with placeholders.for_codex(box):
                check_confinement(trial, box, env)
        return version

    @contextmanager
    def launch(self, spec: TurnSpec, box: Box) -> Iterator[Launch]:
        env, for_commands = _environments(box)
        hidden = logins.section(logins.codex_config(), "shell_environment_policy").get(
            "exclude", []
        )
        argv = [*executable("codex", box, INSTALL), "exec", "--json", "--skip-git-repo-check"]
        argv += _confinement(box) if box.enabled else ["--sandbox", "danger-full-access"]
        argv += ["--ignore-rules"] if box.enabled else []
        argv += _config(
            {
                "approval_policy": "never",
                "allow_login_shell": False,  # It would reset PATH.
                "notify": [],
                "project_doc_max_bytes": 0,  # Colony reads AGENTS.md, and follows no link out.
                "shell_environment_policy.inherit": "all",
                "shell_environment_policy.exclude": [*hidden, *logins.model_keys(box.settings)],
                "shell_environment_policy.set": for_commands,
                "features.shell_snapshot": False,  # It would put the keys in a file.
                "features.unbounded_connection_retries": False,
                **({"model": spec.model} if spec.model else {}),
                **({"model_reasoning_effort": spec.effort} if spec.effort else {}),
            }
        )
        argv = host.with_private_tmp([*argv, "-"], box, env, logins.codex_home())
        instructions = project_instructions(box.worktree, CODEX_FILES)
        with placeholders.for_codex(box):
            yield Launch(argv, env, preface=f"{instructions}\n\n---\n\n" if instructions else "")

    def read(self, lines: str) -> Entries:
        progress = self.progress
        for event in events(lines):
            match event:
                case {"type": "thread.started", "thread_id": str(thread)}:
                    self._session = Session(logins.codex_home(), thread)
                case {"item": {"type": "error", "message": str(text)}} | {"text": str(text)}:
                    yield "notice", text
                case {"type": str(kind), "item": dict(item)}:
                    progress.step()
                    yield from self._item(item, done=kind == "item.completed")
                case {"type": "error", "message": str(message)}:
                    end = classify(message, [])
                    # It says "Reconnecting" of errors that may pass, such as a login to refresh.
                    progress.retrying = end if end.ending != "crashed" else End("outage", message)
                    yield "notice", message
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    self.refresh()
                    progress.end = classify(message, progress.quotas)
                case {"type": "turn.completed"}:
                    progress.end = End("finished")
                    self._count(event.get("usage"))

    def _item(self, item: dict[str, Any], *, done: bool) -> Entries:
        running = self.progress.running
        match item:
            case {"type": "agent_message", "text": str(text)} if done:
                self.progress.summary = text
                yield "message", text
            case {"type": "command_execution", "id": str(name), "command": str(command)}:
                if name not in running:
                    yield "command", command
                running.add(name)
                if done:
                    running.remove(name)
                    yield "output", item.get("aggregated_output") or ""
                    if code := item.get("exit_code"):
                        yield "output", f"(exit code {code})"
            case {"type": "file_change", "changes": list(changes)} if done:
                yield "edit", ", ".join(change.get("path", "") for change in changes)

    def refresh(self) -> None:
        for record in self._session.new_records() if self._session else ():
            match record:
                case {"type": "compacted"}:
                    self.progress.compacted = True
                case {"payload": {"type": "token_count"} as count}:
                    self._count((count.get("info") or {}).get("total_token_usage"))
                    self.progress.quotas = Session.quotas(count) or self.progress.quotas

    def _count(self, tokens: dict[str, int] | None) -> None:
        usage = Usage(
            input_tokens=(tokens or {}).get("input_tokens"),
            cached_tokens=(tokens or {}).get("cached_input_tokens"),
            output_tokens=(tokens or {}).get("output_tokens"),
        )
        if (usage.tokens or 0) > (self.progress.usage.tokens or 0):
            self.progress.usage = usage
            if not self.progress.retrying:  # Some tool calls show only here.
                self.progress.step()

    def exited(self, code: int, stderr: str) -> End:
        if self._session is None and code < 128:
            return End("fatal", f"Codex did not start (exit code {code}): {stderr}", UPDATE)
        crash = End("crashed", f"Codex exited with code {code} and no result. {stderr}")
        return self.progress.retrying or crash


def _environments(box: Box) -> tuple[dict[str, str], dict[str, str]]:
    env, for_commands = host.environments(box, logins.codex_keys())
    return env | {"TMPDIR": str(box.scratch)}, for_commands


def _config(values: dict[str, object]) -> list[str]:
    return [part for key, value in values.items() for part in ("-c", f"{key}={toml(value)}")]


def _confinement(box: Box) -> list[str]:
    network = box.settings.sandbox.network
    servers = logins.section(logins.codex_config(), "mcp_servers")
    values: dict[str, object] = {
        # All of these run outside the sandbox, in a folder that the agent writes.
        "projects": {str(box.worktree.resolve()): {"trust_level": "untrusted"}},
        "mcp_servers": {name: {"enabled": False} for name in servers},
        "features.hooks": False,
        "features.plugins": False,
        "features.apps": False,
    }
    if network is not True:
        # Codex's own "no network" also breaks local test servers and Python's asyncio.
        domains = dict.fromkeys(network or [], "allow")
        proxy = {"enabled": True, "domains": domains}
        values["features.network_proxy"] = proxy
        values["web_search"] = "disabled"
    access = host.command_access(box, logins.codex_home())
    return [*codex_profile(access, {"enabled": True}), *_config(values)]
