"""Replaces a web process or a worker that can no longer work."""

import faulthandler
import logging
import math
import os
import sys
import time
from collections.abc import Callable

from exulu_platform.serving import fuse, handover
from tools_app.calls import timing
from tools_app.calls.upkeep import health
from tools_app.runtime import database, threads
from tools_app.runtime.process import start_thread

logger = logging.getLogger(__name__)

_LEAST_FROZEN_SECONDS = 8  # However short the heartbeat, a large import or a garbage collection must fit in.
_TICK_SECONDS = 0.5


class Replacement:
    def __init__(self) -> None:
        self.is_due = False
        self._is_called_off = False

    def watch(self, stop_gracefully: Callable[[], object]) -> None:
        """From now on, calls `stop_gracefully` when the process is in trouble, and starts afresh when it freezes."""

        def await_trouble() -> None:
            while not health.trouble():
                time.sleep(_TICK_SECONDS)
            if not self._is_called_off:
                self.is_due = True
                stop_gracefully()

        start_thread("replacement", await_trouble)
        self._watch_for_a_freeze()

    def call_off(self) -> None:
        """Somebody has asked the process to stop, so it must not come back."""
        self._is_called_off = True

    def carry_out(self) -> None:
        """Call this after the graceful stop. It returns only if the process should end."""
        if self.is_due and not self._is_called_off:
            logger.warning("The process %s is starting afresh.", os.getpid())
            handover.start_afresh()

    def _watch_for_a_freeze(self) -> None:
        # By this time the heartbeats of the process's calls have lapsed, so it has nothing left to lose.
        seconds = max(math.ceil(timing.heartbeat_timeout().total_seconds()), _LEAST_FROZEN_SECONDS)
        stacks = handover.Note("stacks")
        dump = stacks.read()
        if dump:  # A process that still runs keeps emptying this note.
            _report_freeze(seconds, dump)
        lit = None
        if fuse.IS_SUPPORTED:
            lit = fuse.Fuse(seconds, grace=seconds // 4, stacks=stacks.descriptor)

        def show_life() -> None:
            while True:
                ending = self._is_called_off
                if ending or not lit:
                    faulthandler.dump_traceback_later(seconds, file=sys.stderr.fileno(), exit=ending)
                stacks.write("")
                if lit:
                    lit.reset()
                time.sleep(_TICK_SECONDS)

        start_thread("pulse", show_life)


def _report_freeze(seconds: int, stacks: str) -> None:
    logger.error("The process was frozen, and has started afresh. Its threads were here:\n%s", stacks)
    reason = (
        f"No Python thread could run for {seconds} s, for example because a tool was stuck in a regular expression. "
        "The log shows where each thread was."
    )
    threads.in_background(lambda: database.persistently(lambda: health.report(reason), seconds=60))
