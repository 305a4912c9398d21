"""Runs the child processes of `serve`, and restarts each one when it ends."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from exulu_platform.serving import handover
from tools_app import exulu

logger = logging.getLogger(__name__)

_LONGEST_PAUSE = 30.0
_EXIT_SECONDS = 5  # A stopping child gets this long on top of EXULU_SHUTDOWN_SECONDS, and is then killed.


class Supervisor:
    """Keeps the children that were added running for the length of a `with` block."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._deadline = 0.0
        self._threads: list[threading.Thread] = []
        if "lifeline" not in handover.descriptors:
            handover.descriptors["lifeline"], handover.descriptors["lifeline's other end"] = os.pipe()
        self._lifeline = handover.descriptors["lifeline"]  # See `end_with_parent`.

    def add(self, name: str, command: Sequence[str], **shared: int) -> None:
        """Adds a child that runs `exulu COMMAND`, and is handed the descriptors in `shared`."""
        arguments = (name, command, shared, handover.Note(name))
        self._threads.append(threading.Thread(name="exulu-supervisor", target=self._keep, args=arguments, daemon=True))

    def __enter__(self) -> None:
        for thread in self._threads:
            thread.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()

    def stop(self, *, at_once: bool = False) -> None:
        """Begins the children's shutdown without waiting for it."""
        if at_once:
            self._deadline = 0
        elif not self._stopping.is_set():
            self._deadline = time.monotonic() + _patience()
        self._stopping.set()

    def _keep(self, name: str, command: Sequence[str], shared: dict[str, int], pid: handover.Note) -> None:
        pause = 0.5
        # When this process starts afresh its children go on, so that a healthy worker keeps its jobs.
        noted = pid.read()
        adopted = _Adopted(int(noted)) if noted else None
        while adopted or not self._stopping.is_set():
            started = time.monotonic()
            try:
                child, adopted = adopted or self._start(command, shared), None
            except OSError as error:
                what = f"could not be started ({error.strerror})"
            else:
                pid.write(str(child.pid))
                what = f"ended with code {self._see_out(child)}"
                pid.write("")
            if self._stopping.is_set():
                return
            # A child that keeps failing at start is tried less and less often.
            if time.monotonic() - started > _LONGEST_PAUSE:
                pause = 1
            else:
                pause = min(pause * 2, _LONGEST_PAUSE)
            logger.error("The %s %s. Starting another in %g s.", name, what, pause)
            self._stopping.wait(pause)

    def _start(self, command: Sequence[str], shared: dict[str, int]) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            # With -P and this PYTHONPATH, the child finds each module where this process does.
            [sys.executable, "-P", "-m", "exulu_platform", *command, "--supervised"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), handover.VARIABLE: json.dumps(shared)},
            pass_fds=list(shared.values()),
            stdin=self._lifeline,
            start_new_session=True,  # Ctrl-C reaches only us, so the child is told to stop once
        )

    def _see_out(self, child: "subprocess.Popen[bytes] | _Adopted") -> int:
        while child.poll() is None and not self._stopping.wait(0.2):
            pass
        child.send_signal(signal.SIGTERM)
        while (code := child.poll()) is None:
            if time.monotonic() > self._deadline:
                child.send_signal(signal.SIGKILL)
            time.sleep(0.05)
        return code


class _Adopted:
    """Stands in for the `Popen` of a child that this process started before it started afresh."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def poll(self) -> int | None:
        if self._code is None:
            try:
                ended, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:
                ended, status = self.pid, 0
            self._code = os.waitstatus_to_exitcode(status) if ended else None
        return self._code

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def end_with_parent() -> None:
    """Stops this child process when its standard input closes, which happens even if the parent gets kill -9."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_patience())
        os._exit(1)

    threading.Thread(name="exulu-parent-watch", target=watch, daemon=True).start()


def _patience() -> float:
    return exulu.config.shutdown_seconds + _EXIT_SECONDS
