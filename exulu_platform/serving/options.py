"""The options of `serve`, which the parent process reads before Django does."""

import argparse

from exulu_platform.serving import address


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=address.DEFAULT_HOST, help="The address to listen on (default: %(default)s).")
    parser.add_argument("--port", default=address.DEFAULT_PORT, type=_port, help="The port (default: %(default)s).")
    parser.add_argument("--processes", default=1, type=_count, help="Web processes (default: %(default)s).")
    parser.add_argument("--demo", action="store_true", help="Add example tools, an agent and an administrator.")
    parser.add_argument("--reload", action="store_true", help="Restart when a Python file changes.")


def parse(arguments: list[str]) -> argparse.Namespace:
    """Reads our options, and those of Django's that the worker needs too. Django checks the rest."""
    parser = argparse.ArgumentParser(prog="exulu serve", add_help=False)
    add_to(parser)
    parser.add_argument("--settings")
    parser.add_argument("--pythonpath")
    return parser.parse_known_args(arguments)[0]


def _port(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) >= 1):
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)
