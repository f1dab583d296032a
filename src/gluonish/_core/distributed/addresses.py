"""Where a job's workers listen."""

from __future__ import annotations

import errno
import ipaddress
import os
import socket

from gluonish._core.base.errors import MXNetError, MXNetValueError


def join(host: str, port: str) -> str:
    """``host:port``, or ``[host]:port`` for IPv6."""
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def split(address: str) -> tuple[str, int]:
    """The host and the port of ``host:port`` or ``[IPv6]:port``."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise MXNetValueError("bad coordinator.", expected="host:port", got=repr(address))
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    """Whether ``host`` means to every host that host itself."""
    return host in ("localhost", "::1") or host.startswith("127.")


def to_bind(coordinator: str) -> str | None:
    """Listen at a given IP address alone. A host's name may mean loopback to the host itself."""
    if "JAX_COORDINATOR_BIND_ADDRESS" in os.environ:
        return None
    host, _ = split(coordinator)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return coordinator if host == "localhost" else None
    return coordinator


def check_free(coordinator: str) -> None:
    """gRPC would share a port with another job's coordinator, and take that one's workers."""
    host, port = split(coordinator)
    with socket.socket(_route(host)[0]) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((resolved(host) if to_bind(coordinator) else "", port))
        except OSError as error:
            is_taken = error.errno == errno.EADDRINUSE
            raise MXNetError(
                f"worker 0 cannot listen at {coordinator}: {error.strerror}.",
                fix=f"name {'a free port' if is_taken else 'its own host'} as the coordinator",
            ) from None


def resolved(host: str) -> str:
    """The IP address by which this host knows ``host``."""
    return _route(host)[1][0]


def facing(host: str) -> str:
    """The address from which this host reaches ``host``. Nothing is sent to find it."""
    family, address = _route(host)
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(address)
        return probe.getsockname()[0]


def _route(host: str) -> tuple[int, tuple]:
    # IPv4 comes first, so that all workers choose alike. The port is of no account.
    family, *_, address = min(socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM))
    return family, address
