"""The address on which `serve` listens."""

import argparse
import errno
import socket

from django.core.management import CommandError

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
RECORD = "served_url"  # `serve` writes its address to this file in the data folder, for other commands to read.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=DEFAULT_HOST, help="The address to listen on (default: %(default)s).")
    parser.add_argument("--port", default=DEFAULT_PORT, type=_port, help="The port (default: %(default)s).")


def url(host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> str:
    """Returns the origin at which this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in host:
        return f"http://[{host}]:{port}"
    return f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(f"Port {port} is taken. Stop what uses it, or choose another with --port.") from None
        raise CommandError(f"Can't listen on {host}, port {port}: {error.strerror}") from None


def _port(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
