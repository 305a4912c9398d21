"""Tells a server that has stopped answering from a statement that merely takes long.

A frozen server's kernel still acknowledges every packet, so no TCP timeout ends the wait. A deadline for statements
would also end honest ones, such as a wait for a lock. So when a statement is slow and no other gets an answer either,
we ask the server for `SELECT 1` on a new connection. Only if that goes unanswered do the platform's statements fail.
"""

import logging
import math
import threading
import time
from contextlib import closing
from typing import Any

import psycopg
from psycopg.waiting import Ready

from tools_app.runtime import database
from tools_app.runtime.process import start_thread

logger = logging.getLogger(__name__)

_SLOW_SECONDS = 1
_PROBE_SECONDS = (2, 4)  # There are two tries, because the first may have failed while this process was held up.


class SilenceError(psycopg.OperationalError):
    def __init__(self, message: str = "The database server does not answer.") -> None:
        super().__init__(message)


class Watch:
    """What this process knows about one server."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.is_silent = False
        self.answered_at = 0.0
        self._parameters = parameters
        self._probing = threading.Lock()

    def gives_up(self, waiting_since: float) -> bool:
        """Whether a statement should stop waiting. A slow one has the server probed in the background."""
        if time.monotonic() - max(waiting_since, self.answered_at) > _SLOW_SECONDS:
            self.suspect()
        return self.is_silent

    def suspect(self) -> None:
        if self._probing.acquire(blocking=False):
            start_thread("database-probe", self._probe_until_answered)

    def _probe_until_answered(self) -> None:
        try:
            while not any(map(self._answers_within, _PROBE_SECONDS)):
                if not self.is_silent:
                    logger.error("The database server does not answer. Requests get 503 until it does.")
                self.is_silent = True
            self.answered_at = time.monotonic()
        finally:
            self.is_silent = False
            self._probing.release()

    def _answers_within(self, seconds: int) -> bool:
        started = time.monotonic()
        parameters: dict[str, Any] = {**self._parameters, "connect_timeout": seconds, "autocommit": True}
        try:
            with closing(Connection.connect(**parameters)) as new:
                # A pooler accepts a connection by itself, so only a statement shows that the server is there.
                new.deadline = started + seconds
                new.execute("SELECT 1")
        except (psycopg.errors.ConnectionTimeout, SilenceError):
            return self.answered_at > started
        except psycopg.Error:
            pass  # A refusal, such as "too many connections", is an answer too.
        return True


def applies() -> bool:
    """Only a server's or worker's own statements are given up. A tool's, a command's or a migration's never are."""
    return database.is_serving.is_set() and not database.for_tools.get()


class Connection(psycopg.Connection[Any]):
    watch: Watch | None = None
    deadline = math.inf
    answered_at = 0.0

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except SilenceError:
            self.close()
            raise

    def _watched(self, steps: Any) -> Any:
        """Passes on psycopg's steps, which it resumes ten times a second even if the socket isn't ready."""
        since, watch = time.monotonic(), self.watch
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if ready:
                    if watch and ready & Ready.R:
                        watch.answered_at = self.answered_at = time.monotonic()
                elif time.monotonic() > self.deadline or (watch and applies() and watch.gives_up(since)):
                    raise SilenceError
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value
