"""Machines made of namespaces. They are joined to each other, and to nothing else."""

import os
import secrets
import shlex
import shutil
import subprocess

import pytest

HOSTS = {"desk": "10.77.0.1", "one": "10.77.0.2", "two": "10.77.0.3"}


class Network:
    """`desk` has the bridge, and each other machine a cable to it."""

    def __init__(self):
        self._prefix = f"colony-{secrets.token_hex(3)}"
        self._made = []

    def __enter__(self):
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for namespace in self._made:
            subprocess.run(["ip", "netns", "delete", namespace], check=True)

    def inside(self, name):
        return ["ip", "netns", "exec", self._namespace(name)]

    def cut(self, name):
        """Its packets vanish, and nobody is told."""
        self._ip("desk", f"link set to-{name} nomaster")

    def mend(self, name):
        self._ip("desk", f"link set to-{name} master switch")

    def _build(self):
        for name in HOSTS:
            add = ["ip", "netns", "add", self._namespace(name)]
            if not shutil.which("ip") or subprocess.run(add, capture_output=True).returncode:
                reason = "network namespaces need root and iproute2"
                (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
            self._made.append(self._namespace(name))
            self._ip(name, "link set lo up")
        self._ip("desk", "link add switch address 02:00:00:00:00:01 type bridge")
        self._address("desk", "switch")
        for name in ("one", "two"):
            peer = f"peer name cable netns {self._namespace(name)}"
            self._ip("desk", f"link add to-{name} type veth {peer}")
            self._ip("desk", f"link set to-{name} master switch up")
            self._address(name, "cable")

    def _address(self, name, device):
        self._ip(name, f"address add {HOSTS[name]}/24 dev {device}")
        self._ip(name, f"link set {device} up")

    def _namespace(self, name):
        return f"{self._prefix}-{name}"

    def _ip(self, name, command):
        subprocess.run(["ip", "-n", self._namespace(name), *command.split()], check=True)


def own_disk(disk, mount_point, unseen):
    """The start of a command that finds `disk` at `mount_point`, and `unseen` folders empty."""
    steps = [["mount", "--bind", disk, mount_point]]
    steps += [["mount", "-t", "tmpfs", "none", folder] for folder in unseen]
    script = "; ".join(shlex.join(map(str, step)) for step in steps)
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]
