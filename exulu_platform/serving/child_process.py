"""One child, as the parent process sees it."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

from exulu_platform.serving import messages

_STACKS_SECONDS = 1  # How long a child gets to write its stacks before it is killed.
# glibc gives threads up to eight heaps for each core, and each heap keeps what a large value once took. Python's
# threads take turns anyway, so two are enough.
_DEFAULTS = {"MALLOC_ARENA_MAX": "2"}


class ChildProcess:
    """A running `exulu serve --supervised` or `exulu worker --supervised`.

    Times are on the parent's clock, which stands still while the machine is suspended.
    """

    def __init__(
        self, name: str, arguments: list[str], listener: socket.socket | None, *, is_first: bool, frozen_pid: int | None
    ) -> None:
        self.name = name
        self.settings: messages.Settings | None = None  # It sends them when it is ready.
        self.is_stuck = False
        self.is_frozen = False
        self._heard_at = 0.0
        self._stop_by: float | None = None
        self._kill_at: float | None = None
        self._unread = b""

        self._channel, its_end = socket.socketpair()
        self._channel.setblocking(False)
        descriptors = [its_end.fileno()]
        listener_descriptor = None
        if listener:
            listener_descriptor = listener.fileno()
            descriptors.append(listener_descriptor)
        assignment = messages.Assignment(its_end.fileno(), listener_descriptor, is_first, frozen_pid)
        with its_end:
            self._process = subprocess.Popen(
                [*_exulu_command(), *arguments, "--supervised"],
                env={**_DEFAULTS, **os.environ, messages.ASSIGNMENT_VARIABLE: json.dumps(assignment)},
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C reaches only the parent, which passes it on.
            )
        self.pid = self._process.pid

    @property
    def stacks(self) -> str:
        """Where its threads were, if it had to be killed."""
        if self._kill_at is None:
            return ""
        return self._unread.decode(errors="replace").strip()

    def check(self, now: float) -> int | None:
        """Reads its messages, and kills it if it is frozen or slow to stop. Returns its exit code, if it has ended."""
        code = self._process.poll()
        self._receive()
        if self._kill_at is None:
            self._read_messages(now)
        if code is not None:
            self._channel.close()
        elif self._kill_at is None:
            self._require_progress(now)
        elif now > self._kill_at:
            self.kill()
        return code

    def stop(self, deadline: float) -> None:
        if self._stop_by is None:
            self._stop_by = deadline
            self._process.terminate()

    def kill(self) -> None:
        self._process.kill()

    def _receive(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while True:
                received = self._channel.recv(65536)
                if not received:
                    return
                self._unread += received

    def _read_messages(self, now: float) -> None:
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            self._heard_at = now
            if self.settings is None:
                self.settings = messages.Settings(*json.loads(line))
            elif line == messages.STUCK.encode():
                self.is_stuck = True

    def _require_progress(self, now: float) -> None:
        if self.settings:  # Until then it may take any time, for example to migrate.
            self.is_frozen = now - self._heard_at > self.settings.frozen_seconds
        is_overdue = self._stop_by is not None and now > self._stop_by
        if self.is_frozen or is_overdue:
            self._process.send_signal(messages.STACKS_SIGNAL)
            self._kill_at = now + _STACKS_SECONDS


def _exulu_command() -> list[str]:
    """How this process was started, without its arguments. A child then finds each module where this process would."""
    argument_count = len(sys.argv) - 1
    return [sys.executable, *sys.orig_argv[1:-argument_count]]
