"""The `exulu` command. It works like `manage.py`, and uses our settings unless you name your own.

`serve` and `worker` become a parent process, whose children run Django's command of that name. The parent must start
quickly and stay small, so each function here imports what only it needs.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from pathlib import Path

from exulu_platform.serving import address, options
from exulu_platform.serving.parent import Parent, Role


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["version"]):
        _print_version()
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exulu_platform.settings")
    # An installed script, unlike manage.py, doesn't have the current folder on its path, and tool modules live there.
    sys.path.append(str(Path.cwd()))
    if "--demo" in arguments:  # The settings load before Django parses any option.
        os.environ["EXULU_DEMO"] = "true"
        arguments = [argument for argument in arguments if argument != "--demo"]

    is_for_django = bool({"--supervised", "--help", "-h"} & set(arguments))
    if arguments[:1] == ["serve"]:
        chosen = options.parse(arguments[1:])
        _export(chosen)
        if not is_for_django:
            sys.exit(_serve(arguments, chosen))
    if arguments[:1] == ["worker"] and not is_for_django:
        sys.exit(Parent([Role("worker", arguments)]).run())
    _run_django_command(arguments)


def _print_version() -> None:
    from importlib import metadata

    sys.stdout.write(f"{metadata.version('exulu-platform')}\n")


def _export(chosen: argparse.Namespace) -> None:
    """Puts the options that the settings depend on into the environment, which the worker inherits too."""
    os.environ["EXULU_SERVED_HOST"] = chosen.host or "0.0.0.0"
    os.environ["EXULU_SERVED_URL"] = address.url(chosen.host, chosen.port)
    if chosen.demo:
        os.environ["EXULU_DEMO"] = "true"
    if chosen.settings:
        os.environ["DJANGO_SETTINGS_MODULE"] = chosen.settings


def _serve(arguments: list[str], chosen: argparse.Namespace) -> int:
    worker = Role("worker", ["worker"])
    if chosen.pythonpath:
        worker.arguments.append(f"--pythonpath={chosen.pythonpath}")

    # We listen before migrating. A taken port then changes nothing, and an early request waits instead of failing.
    try:
        listener = address.listen(chosen.host, chosen.port)
    except address.CannotListen as error:
        sys.exit(f"exulu: {error}")
    webs = [Role(f"web process {number}", arguments, listener) for number in range(1, chosen.processes + 1)]
    parent = Parent(webs, optional_worker=worker)
    if chosen.reload:
        from exulu_platform.serving import file_changes

        return parent.run(file_changes.watch())
    return parent.run()


def _run_django_command(arguments: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    if isinstance(sys.stdout, io.TextIOWrapper):
        # Manifests and JSON are UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    atexit.register(gc.freeze)  # Collecting garbage on the way out would take a fifth of a short command's time.
    try:
        execute_from_command_line(["exulu", *arguments])
    except BrokenPipeError:  # The reader has had enough, as in `exulu audit | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it once more at exit.
        sys.exit("exulu: The output was cut short, because its reader closed the pipe.")
    except ImproperlyConfigured as error:
        if "--traceback" in arguments:
            raise
        sys.exit(f"exulu: {error}")
    except ModuleNotFoundError as error:
        module = os.environ["DJANGO_SETTINGS_MODULE"]
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        sys.exit(f"exulu: DJANGO_SETTINGS_MODULE names {module!r}, which can't be imported from {Path.cwd()}.")
