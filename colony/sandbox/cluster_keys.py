"""Hides a cluster's TLS keys from jobs, since whoever reads one can run code on every machine.

Each coordinator and worker records the paths of its keys in the user's state folder. A worker thus
hides those of the others on its machine, and no path has to cross the network.
"""

import hashlib
import os
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from colony.files import write_atomic
from colony.settings import ClusterSettings, Settings


def state_folder() -> Path:
    """Returns the folder in which this user's coordinators and workers keep their state."""
    return user_state_path("colony").resolve() / "cluster"


def record_keys(security: Any) -> None:
    """Records the key files of a Dask `Security`. A key may be in its certificate's file."""
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = state_folder() / "keys"
    folder.mkdir(exist_ok=True)
    for role in ("client", "scheduler", "worker"):
        tls = security.get_tls_config_for_role(role)
        if (key := tls["key"] or tls["cert"]) and "\n" not in key:
            path = os.fsencode(Path(key).resolve())
            write_atomic(folder / f"{hashlib.sha256(path).hexdigest()[:16]}.path", path)


def recorded_keys() -> list[str]:
    """Returns the paths of all the keys that have been recorded on this machine."""
    return [os.fsdecode(file.read_bytes()) for file in state_folder().glob("keys/*.path")]


def hiding_keys(settings: Settings) -> Settings:
    """Returns the settings with every known TLS key added to `sandbox.hide`."""
    own = settings.cluster.tls_key or settings.cluster.tls_cert
    return _hiding(settings, [*settings.sandbox.hide, *filter(None, [own]), *recorded_keys()])


def without_keys(settings: Settings, checkout: Path) -> Settings:
    """Returns the settings without `[cluster]` and the paths of keys, for another machine."""
    keys = recorded_keys()
    hide = [
        path
        for path in settings.sandbox.hide
        if str((checkout / os.path.expanduser(path)).resolve()) not in keys
    ]
    return _hiding(settings, hide).model_copy(update={"cluster": ClusterSettings()})


def _hiding(settings: Settings, paths: list[str]) -> Settings:
    """Returns the settings with `sandbox.hide` replaced by these paths."""
    sandbox = settings.sandbox.model_copy(update={"hide": paths})
    return settings.model_copy(update={"sandbox": sandbox})
