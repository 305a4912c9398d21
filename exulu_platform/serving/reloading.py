"""`serve --reload` runs `serve` as a child process, and replaces it whenever a Python file of the project changes.

This process never loads the settings or the tools, so a mistake in them can't end it.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import FrameType

import watchfiles

_IS_PYTHON = watchfiles.PythonFilter()
_USAGE_ERROR = 2  # argparse exits with this code. No edit can mend a wrong option.


class Reloader:
    def __init__(self, arguments: list[str]) -> None:
        self._command = [sys.executable, "-P", "-m", "exulu_platform", *arguments, "--supervised"]
        self._server: subprocess.Popen[bytes] | None = None
        self._stopping = False

    def run(self) -> int:
        """Serves until a stop signal arrives, and returns the exit code."""
        signal.signal(signal.SIGINT, self._stop)
        signal.signal(signal.SIGTERM, self._stop)
        start_is_due = True
        # The first server starts inside the loop, when the watcher is already running, so no edit is missed.
        for changed in _changed_files():
            if changed and not self._stopping:
                _say(f"{os.path.relpath(min(changed))} changed. Restarting.")
                start_is_due = True
            if self._server and (code := self._server.poll()) is not None:
                self._forget_server()
                if code == _USAGE_ERROR:
                    return code
                if not (start_is_due or self._stopping):
                    _say("The server has stopped. It starts again when you save a Python file.")
            if self._server:
                if start_is_due or self._stopping:
                    self._server.terminate()  # The server stops gracefully, however often it gets this signal.
            elif self._stopping:
                break
            elif start_is_due:
                self._start_server()
                start_is_due = False
        return 0

    def _start_server(self) -> None:
        self._server = subprocess.Popen(
            self._command,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,  # See `supervisor.end_with_parent`.
            start_new_session=True,  # Ctrl-C reaches only this process, which passes it on.
        )

    def _forget_server(self) -> None:
        if self._server and self._server.stdin:
            self._server.stdin.close()
        self._server = None

    def _stop(self, number: int, frame: FrameType | None) -> None:
        if self._stopping and number == signal.SIGINT and self._server:
            self._server.send_signal(signal.SIGINT)  # A second Ctrl-C doesn't wait for running calls.
        self._stopping = True


def _changed_files() -> Iterator[list[str]]:
    """Yields the project's Python files that have changed. It yields several times a second, if only an empty list."""
    # We filter afterwards. With a filter, `watch` yields nothing while other files, such as a log, keep changing.
    for changes in watchfiles.watch(
        *_folders(),
        watch_filter=None,
        debounce=400,
        rust_timeout=200,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        yield [path for change, path in changes if _is_code(change, Path(path))]


def _is_code(change: watchfiles.Change, path: Path) -> bool:
    """When a package is renamed, the only event is about its folder."""
    if change == watchfiles.Change.added and path.name.isidentifier() and path.is_dir():
        path = next(path.glob("*.py"), path)
    return _IS_PYTHON(change, str(path)) and not _is_installed(path)


def _folders() -> set[Path]:
    """Returns the current folder, and the folders of the settings and tool modules if they are somewhere else."""
    here = Path.cwd()
    folders: set[Path] = set()
    for module in [os.environ["DJANGO_SETTINGS_MODULE"], *os.environ.get("EXULU_TOOL_MODULES", "").split(",")]:
        package = module.strip().partition(".")[0]  # Finding a top-level name imports nothing.
        if package:
            spec = find_spec(package)
            if spec:
                if spec.submodule_search_locations:
                    folders.update(map(Path, spec.submodule_search_locations))
                elif spec.has_location and spec.origin:
                    folders.add(Path(spec.origin).parent)
    return {here, *(folder for folder in folders if not (folder.is_relative_to(here) or _is_installed(folder)))}


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts


def _say(message: str) -> None:
    sys.stderr.write(f"exulu: {message}\n")
