"""The address on which `serve` listens."""

import errno
import socket

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
RECORD = "served_url"  # `serve` writes its address to this file in the data folder, for other commands to read.
_BACKLOG = 2048  # This many clients can wait while a web process starts.


class CannotListen(Exception):
    pass


def url(host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> str:
    """Returns the origin at which this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in host:
        return f"http://[{host}]:{port}"
    return f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET
    if ":" in host:
        family = socket.AF_INET6
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotListen(f"Port {port} is taken. Stop what uses it, or choose another with --port.") from None
        raise CannotListen(f"Can't listen on {host}, port {port}: {error.strerror}") from None
