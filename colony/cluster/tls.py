"""Decides, before anything connects, whether an address may be used and with which certificates."""

import ipaddress
import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from colony.errors import ColonyError
from colony.settings import ClusterSettings

TLS_FIX = (
    "Start Dask with certificates, use a tls:// address, and set tls_ca, tls_cert and tls_key in "
    "[cluster]. docs/machines.md has the commands."
)


def is_safe(address: str) -> bool:
    """Returns whether the address uses TLS or is on loopback.

    Dask runs whatever it is sent, so only its own machine may reach it without a certificate.
    """
    parts = urlsplit(address)
    if parts.scheme == "tls" or parts.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False


def secure(address: str, cluster: ClusterSettings, checkout: Path) -> tuple[str, Any]:
    """Returns the address with its protocol and its Dask `Security`, or refuses the address."""
    from distributed import Security

    files = {
        "tls_ca_file": cluster.tls_ca,
        "tls_client_cert": cluster.tls_cert,
        "tls_client_key": cluster.tls_key,
    }
    own = {name: str(checkout / os.path.expanduser(file)) for name, file in files.items() if file}
    security: Any = Security(**own)  # type: ignore[no-untyped-call]
    has_certificates = bool(security.tls_ca_file and security.tls_client_cert)
    address = _complete(address.strip(), "tls" if own or has_certificates else "tcp")
    if not is_safe(address):
        raise ColonyError(f"{address} is not on loopback, so it needs mutual TLS.", TLS_FIX)
    if address.startswith("tcp:"):
        if security.require_encryption:
            raise ColonyError(f"{address} is plain TCP, but the settings ask for TLS.", TLS_FIX)
    elif not has_certificates:
        raise ColonyError(f"There are no certificates with which to reach {address}.", TLS_FIX)
    else:
        _load(security)
    return address, security


def _complete(address: str, protocol: str) -> str:
    """Returns the address as `scheme://host:port`, with `protocol` if it has no scheme."""
    try:
        parts = urlsplit(address if "://" in address else f"{protocol}://{address}")
        if parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and "@" not in address:
            return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise ColonyError(
        f"{address!r} is not the address of a Dask scheduler.",
        "Give it as tls://HOST:PORT, or as tcp://127.0.0.1:PORT.",
    )


def _load(security: Any) -> None:
    """Raises unless the TLS files can be loaded."""
    try:
        security.get_connection_args("client")
    except (OSError, ssl.SSLError) as error:
        files = security.tls_ca_file, security.tls_client_cert, security.tls_client_key
        names = ", ".join(file for file in files if file and "\n" not in file)
        raise ColonyError(
            f"Cannot load the TLS files ({names}): {error}.",
            "Check tls_ca, tls_cert and tls_key in [cluster].",
        ) from error
