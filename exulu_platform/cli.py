"""The `exulu` command. It works like `manage.py`, and uses our settings unless you name your own."""

import argparse
import atexit
import gc
import io
import os
import sys
from importlib import metadata
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, execute_from_command_line

from exulu_platform.serving import address


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        sys.stdout.write(f"{metadata.version('exulu-platform')}\n")
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exulu_platform.settings")
    # An installed script, unlike manage.py, doesn't have the current folder on its path, and tool modules live there.
    sys.path.append(str(Path.cwd()))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Manifests and JSON are UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    atexit.register(gc.freeze)  # Collecting garbage on the way out would take a fifth of a short command's time.
    arguments = _export_early_options(sys.argv[1:])
    if arguments[:1] == ["serve"] and "--reload" in arguments and not {"-h", "--help"} & set(arguments):
        from exulu_platform.serving.reloading import Reloader  # Only this process needs the file watcher.

        _require_free_port(arguments)
        sys.exit(Reloader([argument for argument in arguments if argument != "--reload"]).run())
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
        if not f"{(module := os.environ['DJANGO_SETTINGS_MODULE'])}.".startswith(f"{error.name}."):
            raise
        sys.exit(f"exulu: DJANGO_SETTINGS_MODULE names {module!r}, which can't be imported from {Path.cwd()}.")


def _require_free_port(arguments: list[str]) -> None:
    """With `--reload`, a server that can't start waits for an edit, and no edit would free the port."""
    options = _address(arguments)
    try:
        address.listen(options.host, options.port).close()
    except CommandError as error:
        sys.exit(f"exulu: {error}")


def _address(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="exulu serve", add_help=False)
    address.add_arguments(parser)
    return parser.parse_known_args(arguments[1:])[0]


def _export_early_options(arguments: list[str]) -> list[str]:
    """Copies `--demo`, `--host` and `--port` to the environment, since the settings load before options are parsed."""
    if "--demo" in arguments:
        os.environ["EXULU_DEMO"] = "true"
    if arguments[:1] == ["serve"]:
        options = _address(arguments)
        os.environ["EXULU_SERVED_HOST"] = options.host or "0.0.0.0"
        os.environ["EXULU_SERVED_URL"] = address.url(options.host, options.port)
    return [argument for argument in arguments if argument != "--demo"]
