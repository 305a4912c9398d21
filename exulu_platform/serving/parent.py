"""The parent process of `exulu serve` and `exulu worker`.

It holds the listening socket, starts the children that do the work, and replaces a child that ends, says that it is
stuck, or stops answering. It loads neither Django nor any tool, so it stays small, and no mistake in them can end it.

One child starts alone. When it has migrated the database and is ready, the others follow.
"""

import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from types import FrameType
from zoneinfo import ZoneInfo

from exulu_platform.serving import messages
from exulu_platform.serving.child_process import ChildProcess

_TICK_SECONDS = 0.05
_LONGEST_TICK_SECONDS = 1  # If one took longer, the machine was suspended, and that time counts against no child.
_LONGEST_PAUSE_SECONDS = 30
_USAGE_ERROR = 2  # argparse exits with this code. No edit can mend a wrong option.


class Role:
    """A place that one child at a time fills, such as "web process 2"."""

    def __init__(self, name: str, arguments: list[str], listener: socket.socket | None = None) -> None:
        self.name = name
        self.arguments = arguments
        self.listener = listener
        self.child: ChildProcess | None = None
        self.start_at = 0.0  # When its child started, or when the next one is due.
        self.pause = 0.0
        self.frozen_pid: int | None = None  # The next child tells the admin's front page of it.


class Parent:
    def __init__(self, roles: list[Role], optional_worker: Role | None = None) -> None:
        """`optional_worker` is filled only if the settings ask for a worker."""
        self._roles = roles
        self._optional_worker = optional_worker
        self._active = roles[:1]  # The roles to keep filled.
        self._leaving: list[ChildProcess] = []  # These have lost their role, and are finishing their calls.
        self._settings = messages.Settings()
        self._has_started = False
        self._reloads = False
        self._now = 0.0
        self._exit_code: int | None = None  # It is set once this process is stopping.

    def run(self, file_changes: Iterable[list[str]] | None = None) -> int:
        """Runs until a stop signal arrives, and returns the exit code. Each of `file_changes` restarts all children."""
        signal.signal(signal.SIGINT, self._on_stop_signal)
        signal.signal(signal.SIGTERM, self._on_stop_signal)
        self._reloads = file_changes is not None
        last_tick = time.monotonic()
        for changed in file_changes or _no_changes():
            self._now += min(time.monotonic() - last_tick, _LONGEST_TICK_SECONDS)
            last_tick = time.monotonic()

            self._leaving = [child for child in self._leaving if self._check(child) is None]
            if self._exit_code is not None:
                self._stop_everything()
                if not self._leaving:
                    break
            elif changed:
                self._log("INFO", f"{os.path.relpath(min(changed))} changed. Restarting.")
                self._restart()
            else:
                for role in self._active:
                    self._keep_filled(role)
        return self._exit_code or 0

    def _keep_filled(self, role: Role) -> None:
        child = role.child
        if child is None:
            # After an edit, the old code must have stopped before the new code migrates.
            may_start = self._has_started or not self._leaving
            if may_start and self._now >= role.start_at:
                self._start_child(role)
            return

        code = self._check(child)
        if child.settings:
            role.frozen_pid = None
            if not self._has_started:
                self._start_the_others(child.settings)
        if code is not None:
            role.child = None
            if child.is_frozen:
                role.frozen_pid = child.pid
            self._after_failure(role, f"ended with code {code}", code)
        elif child.is_stuck:
            self._log("WARNING", f"The {role.name} is stuck. Starting another, while it finishes its calls.")
            self._dismiss(role)

    def _start_child(self, role: Role) -> None:
        role.start_at = self._now
        try:
            role.child = ChildProcess(
                role.name, role.arguments, role.listener, is_first=not self._has_started, frozen_pid=role.frozen_pid
            )
        except OSError as error:
            if not self._has_started:
                raise
            self._after_failure(role, f"could not be started ({error.strerror})", code=1)

    def _start_the_others(self, settings: messages.Settings) -> None:
        self._settings = settings
        self._has_started = True
        self._active = list(self._roles)
        if self._optional_worker and settings.wants_worker:
            self._active.append(self._optional_worker)

    def _check(self, child: ChildProcess) -> int | None:
        code = child.check(self._now)
        if code is not None and (child.is_frozen or child.stacks):
            stacks = child.stacks or "(It could not tell.)"
            self._log("ERROR", f"The {child.name} did not answer, and was killed. Its threads were here:\n{stacks}")
        return code

    def _after_failure(self, role: Role, what_happened: str, code: int) -> None:
        if self._has_started:
            # A child that keeps failing soon after its start is tried less and less often.
            if self._now - role.start_at > _LONGEST_PAUSE_SECONDS:
                role.pause = 0
            role.pause = min(max(1, 2 * role.pause), _LONGEST_PAUSE_SECONDS)
            role.start_at = self._now + role.pause
            self._log("ERROR", f"The {role.name} {what_happened}. Starting another in {role.pause:g} s.")
        elif self._reloads and code != _USAGE_ERROR:
            self._active = []
            self._log("ERROR", "The server has stopped. It starts again when you save a Python file.")
        elif code < 0:
            self._log("ERROR", f"The {role.name} {what_happened} while it was starting.")
            self._exit_code = 1
        else:
            self._exit_code = code  # The child has said what is wrong.

    def _dismiss(self, role: Role) -> None:
        if role.child:
            role.child.stop(deadline=self._now + self._settings.stop_seconds)
            self._leaving.append(role.child)
            role.child = None

    def _restart(self) -> None:
        for role in self._active:
            self._dismiss(role)
            role.start_at = self._now
            role.pause = 0
        self._has_started = False
        self._active = self._roles[:1]

    def _stop_everything(self) -> None:
        for role in self._active:
            self._dismiss(role)
        for role in self._roles:
            if role.listener:
                role.listener.close()  # A new client is refused, where it would wait in vain.

    def _on_stop_signal(self, number: int, frame: FrameType | None) -> None:
        if self._exit_code is None:
            self._exit_code = 0
        elif number == signal.SIGINT:  # A second Ctrl-C doesn't wait for running calls.
            for child in self._leaving:
                child.kill()

    def _log(self, level: str, message: str) -> None:
        """Writes a line like those of the children, whose logging set-up comes with the settings."""
        now = datetime.now(ZoneInfo(self._settings.time_zone))
        if os.environ.get("EXULU_LOG_FORMAT", "").strip().lower() == "json":
            record = {"timestamp": now.isoformat(), "level": level, "logger": __name__, "message": message}
            line = json.dumps({**record, "request_id": "-", "call_id": "-"})
        else:
            line = f"{now:%Y-%m-%d %H:%M:%S},{now.microsecond // 1000:03} {level} {__name__} [-]: {message}"
        with suppress(OSError):  # A full disk or a closed pipe must not end every child.
            sys.stderr.write(f"{line}\n")


def _no_changes() -> Iterator[list[str]]:
    while True:
        yield []
        time.sleep(_TICK_SECONDS)
