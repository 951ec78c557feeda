"""Listening on a socket."""

import ipaddress
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from objrec_gpu.core.errors import ObjrecError, UsageError
from objrec_gpu.web.settings import NEEDS_TOKEN, ServeSettings

if TYPE_CHECKING:
    import uvicorn


def listen(settings: ServeSettings) -> socket.socket:
    host, port = settings.host, settings.port
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise UsageError(f"host={host} is not an address of this machine: {error}.") from error
    if not (settings.token or ipaddress.ip_address(address[0]).is_loopback):
        raise UsageError(f"host={host} {NEEDS_TOKEN}")
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ObjrecError(f"Cannot listen on {host}, port {port}: {reason}. Try another port= or host=.") from error
    # asyncio leaves this off on a socket that it has not made, and every answer then waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}/"


def server_for(path: Path, settings: ServeSettings) -> "uvicorn.Server":
    # Slow to import, so a wrong address is refused first.
    import uvicorn

    from objrec_gpu.web.app import create_app
    from objrec_gpu.web.service import Service

    config = uvicorn.Config(
        create_app(Service(path, settings)),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        http="h11" if settings.token else "httptools",  # which is faster, but takes headers of any size
        ws="none",
        timeout_keep_alive=75,  # longer than clients keep a connection, so that none is closed under a request
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)
