"""A child's side of its link to the parent process."""

import faulthandler
import json
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings

from exulu_platform.serving import messages
from tools_app import exulu
from tools_app.calls import timing
from tools_app.calls.upkeep import health
from tools_app.runtime import database, threads
from tools_app.runtime.process import start_thread

_PULSE_SECONDS = 0.5
_LEAST_FROZEN_SECONDS = 10  # However short the heartbeat, a large import or a garbage collection must fit in.
_STOP_MARGIN_SECONDS = 5  # A stopping child gets this long on top of EXULU_SHUTDOWN_SECONDS.
_EXIT_SECONDS = 2


class ParentLink:
    """From the moment that it is made, this process stops when its parent ends, even by kill -9."""

    def __init__(self) -> None:
        # A program that a tool starts must get neither the variable nor the descriptors.
        self.assignment = messages.Assignment(*json.loads(os.environ.pop(messages.ASSIGNMENT_VARIABLE)))
        self._channel = socket.socket(fileno=self.assignment.channel)
        self._channel.set_inheritable(False)
        if self.assignment.listener is not None:
            os.set_inheritable(self.assignment.listener, False)
        self._settings = messages.Settings(
            wants_worker=exulu.config.workers,
            # By this time the heartbeats of the process's calls have lapsed, so it has nothing left to lose.
            frozen_seconds=max(timing.heartbeat_timeout().total_seconds(), _LEAST_FROZEN_SECONDS),
            stop_seconds=exulu.config.shutdown_seconds + _STOP_MARGIN_SECONDS,
            time_zone=settings.TIME_ZONE,
        )
        start_thread("parent watch", self._stop_with_parent)

    def report_ready(self, before_replacement: Callable[[], None] | None = None) -> None:
        """From now on, shows the parent that this process is alive, and tells it when the process is stuck."""
        faulthandler.register(messages.STACKS_SIGNAL, file=self._channel.fileno())
        self._send(json.dumps(self._settings))
        start_thread("pulse", self._pulse)
        start_thread("trouble watch", lambda: self._report_trouble(before_replacement))
        if self.assignment.frozen_pid:
            threads.in_background(self._record_freeze)

    def _pulse(self) -> None:
        # If this process is frozen when its parent is killed, only the system is left to end it. The timer counts CPU
        # time, so it stands still on a suspended machine, and it never runs out before a living parent would act.
        cpu_seconds = (self._settings.frozen_seconds + _STOP_MARGIN_SECONDS) * (os.cpu_count() or 1)
        while True:
            signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
            self._send(messages.ALIVE)
            time.sleep(_PULSE_SECONDS)

    def _report_trouble(self, before_replacement: Callable[[], None] | None) -> None:
        while not health.trouble():
            time.sleep(_PULSE_SECONDS)
        if before_replacement:
            before_replacement()
        self._send(messages.STUCK)

    def _send(self, message: str) -> None:
        with suppress(ConnectionError):  # `_stop_with_parent` deals with that.
            self._channel.sendall(f"{message}\n".encode())

    def _stop_with_parent(self) -> None:
        with suppress(ConnectionError):
            self._channel.recv(1)  # The parent sends nothing, so this returns when it has ended.
        faulthandler.dump_traceback_later(self._settings.stop_seconds, exit=True)
        os.kill(os.getpid(), signal.SIGTERM)

    def _record_freeze(self) -> None:
        reason = (
            f"No Python thread could run for {self._settings.frozen_seconds:g} s, for example because a tool was stuck "
            "in a regular expression. The log shows where each thread was."
        )
        database.persistently(lambda: health.report(reason, pid=self.assignment.frozen_pid), seconds=60)


def exit_soon(code: int = 0) -> None:
    """Ends the process by force if it hasn't exited in two seconds.

    At exit Python waits for every thread that isn't a daemon, and a tool may have left one blocked for ever, for
    example through `asyncio.to_thread`. Nothing is lost, because the end of that tool's call is already saved.
    """
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()
