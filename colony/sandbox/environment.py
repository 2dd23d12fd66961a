"""What is withheld from agents, set-up and sensors, and the environment that is left to them."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from colony.credentials import credentials_in, is_secret_name
from colony.sensors.toolchains.registry import declared

# What points git at another repository; `git rev-parse --local-env-vars` lists most of them.
_GIT_LOCATIONS = """GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE GIT_PREFIX GIT_GRAFT_FILE GIT_SHALLOW_FILE
    GIT_IMPLICIT_WORK_TREE GIT_QUARANTINE_PATH GIT_CONFIG GIT_REPLACE_REF_BASE"""
_ITERATION = """COLONY_PLAN_FILE COLONY_ITERATION COLONY_ROLE COLONY_TASK COLONY_SLOT COLONY_INBOX
    COLONY_PORT COLONY_PORTS COLONY_REPORT"""
_MISLEADING = frozenset(f"{_GIT_LOCATIONS} {_ITERATION} OLDPWD".split())

_LEADS_TO_A_LOGIN = re.compile(
    r"""(.*_)?(TOKEN|SECRETS?|PASSWORD|CREDENTIALS?|AUTH|API_?KEYS?|PRIVATE_KEY|ACCESS_KEY|DSN
        |COOKIE|WEBHOOK|ASKPASS|SESSION|CONNECTION_STRING)(_.*)?
    |(SSH|GPG|DBUS|VAULT|KRB5|GIT_SSH|GIT_CONFIG_(COUNT|KEY|VALUE|PARAMETERS|GLOBAL)).*
    |(DOCKER|CONTAINER)_(HOST|CONFIG|CONTEXT|CERT_PATH)
    |AWS_(PROFILE|CONFIG_FILE|ROLE_ARN|CONTAINER_.*)|(GH|AZURE)_CONFIG_DIR|CLOUDSDK_CONFIG
    |PG(HOST|HOSTADDR|PORT|USER|DATABASE|SERVICE|SERVICEFILE|PASSFILE)
    |(DB|DATABASE|MYSQL|POSTGRES|REDIS|MONGO|MONGODB)_(HOST|UR[IL])
    |GNUPGHOME|KUBECONFIG|NETRC|XAUTHORITY|(WAYLAND_)?DISPLAY|XDG_RUNTIME_DIR|TMUX|STY""",
    re.VERBOSE | re.IGNORECASE,
)
_DATABASE = re.compile(
    r"(jdbc:|(postgres|mysql|mariadb|mssql|sqlserver|oracle|mongodb|redis|amqp|sqlite)[\w+]*://)"
)
# The long form is also how mise and direnv keep a copy of the variables that they have set.
_RANDOM = re.compile(
    r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+=](?:[\w+=.-]{23,}|[A-Za-z\d+/=]{63,})|[\da-f-]{32,}"
)
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|[01]?")


@dataclass(frozen=True)
class Withheld:
    """The variables and files that a job may not see. Whoever builds a sandbox supplies them."""

    key_variables: tuple[str, ...] = ()
    """Variables that hold a key to a model. Their values are also masked in output."""
    session_variables: tuple[str, ...] = ()
    """Variables that are no secret, but describe a session in which Colony was started."""
    login_files: tuple[Path, ...] = ()
    """JSON or TOML files that may hold a login. The secrets in them are also masked in output."""
    login_folders: tuple[Path, ...] = ()
    """Folders that may hold copies of a login or of the environment."""
    project_files: tuple[Path, ...] = ()
    """The project's files that may hold secrets, such as `.env`. A worktree may get a copy."""
    committed: frozenset[str] = frozenset()
    """Values that look like secrets and are none, since the repository has them."""
    remote_hosts: frozenset[str] = frozenset()
    """The hosts of the repository's remotes, to which a login could push."""

    def is_misleading(self, variable: str) -> bool:
        """Returns whether a variable would point a job at another repository, turn or session."""
        return variable in _MISLEADING or variable in self.session_variables

    def inherited_environment(self, keys: Collection[str] = ()) -> dict[str, str]:
        """Returns Colony's own environment, with nothing misleading and no model key but `keys`."""
        hidden = set(self.key_variables) - set(keys)
        dropped = declared(lambda t: t.dropped_variables)
        return {
            name: value
            for name, value in os.environ.items()
            if name not in hidden and not self.is_misleading(name)
            if not any(re.match(pattern, f"{name}={value}") for pattern in dropped)
        }


@lru_cache(maxsize=1024)
def leads_to_credential(name: str, value: str) -> bool:
    """Returns whether a variable holds a credential, or leads to one or to a user's service."""
    if _SWITCH.fullmatch(value) and not name.startswith("GIT_CONFIG_"):
        return False
    return bool(
        is_secret_name(name)
        or _LEADS_TO_A_LOGIN.fullmatch(name)
        or _DATABASE.match(value)
        or _RANDOM.fullmatch(value)
        or (not name.endswith("PATH") and name != "LS_COLORS" and credentials_in(value))
    )
