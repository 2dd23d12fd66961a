"""Runs a sensor again when it failed because something else had one of its ports."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from colony.jobs.context import JobContext
from colony.jobs.ports import LAST_PORT
from colony.jobs.sensors import SensorJob, run_sensors
from colony.sandbox.private_ports import is_free, wait_until
from colony.sensors.reading import Reading

_IN_USE = re.compile(
    r"EADDRINUSE|AddrInUse|address (?:is )?(?:already )?in use"
    r"|port (?:\d+ )?(?:is |was )?(?:already )?in use|:\d+\S* is already used",
    re.IGNORECASE,
)
_PORT = re.compile(r"(?:[:,] ?|\bport )(\d{2,5})\b", re.IGNORECASE)
_OFFLINE = re.compile(
    r"ENETUNREACH|EAI_AGAIN|ENOTFOUND|network is unreachable|name resolution|could not resolve"
    r"|name or service not known|UnknownHost|no such host|dial udp",
    re.IGNORECASE,
)


def run_sensors_despite_conflicts(
    job: SensorJob, context: JobContext, cancelled: Callable[[], bool]
) -> dict[str, Reading]:
    """Runs a job's sensors. One that found a port in use runs again, with the port to itself."""
    readings = run_sensors(job, context, cancelled)
    for name, reading in readings.items():
        if name in job.sensors and (lines := _complaints(reading, _IN_USE)):
            alone = job.model_copy(update={"sensors": {name: job.sensors[name]}})
            readings[name] = _run_again(alone, lines, context, cancelled)[name]
    return readings


def _run_again(
    job: SensorJob, complaints: str, context: JobContext, cancelled: Callable[[], bool]
) -> dict[str, Reading]:
    """Reruns a sensor in a network of its own or, if it needs other hosts, once ports are free."""
    named = {port for port in map(int, _PORT.findall(complaints)) if 0 < port <= LAST_PORT}
    ports = tuple(sorted(named | _ports_of_jobs()))
    readings = run_sensors(job, replace(context, private_ports=ports), cancelled)
    if not any(_complaints(reading, _OFFLINE) for reading in readings.values()):
        return readings
    # It needs other hosts, which its own network does not reach.
    wait_until(lambda: cancelled() or all(map(is_free, named or ports)))
    return run_sensors(job, context, cancelled)


def _complaints(reading: Reading, pattern: re.Pattern[str]) -> str:
    """Returns the lines of a failed reading that match."""
    if reading.ok and reading.ran:
        return ""
    lines = "\n".join([reading.output, *reading.failures.values()]).splitlines()
    return "\n".join(filter(pattern.search, lines))


def _ports_of_jobs() -> set[int]:
    """Returns the ports on which the processes of this machine's jobs listen."""
    import psutil

    ports: set[int] = set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp")
            ports.update(each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN)
    return ports
