"""A source's health, as its calls experience it, and the pause that a source gets when it keeps failing.

Each process counts the failures that it has seen in a row. The stored health is read together with a call's tool, and
is written only when it changes.
"""

import enum
import logging
import math
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass

from django.db import Error
from django.db.models import Q
from django.utils import timezone

from tools_app.definition import config
from tools_app.models import SourceState
from tools_app.models.source import CallProblem, Health, SourceKind
from tools_app.runtime import database
from tools_app.runtime.process import per_process
from tools_app.sources.base import (
    Answered,
    NeedsScopes,
    NotFollowed,
    OutcomeUnknown,
    SourceUnavailable,
    StateLost,
    Unauthorized,
    Unreachable,
    UnusableKey,
)

logger = logging.getLogger(__name__)

FAILING_AFTER = 3  # Failures in a row.
PAUSED_AFTER = 5
ENOUGH_USERS = 2
ENOUGH_TOOLS = 3


class Sign(enum.Enum):
    """What a call that gave no result can say about its source, other than a `Failure`."""

    ANSWERED = enum.auto()
    NOTHING = enum.auto()


@dataclass(frozen=True)
class Failure:
    problem: CallProblem
    may_be_the_callers: bool = False  # Their inputs or their credential could have caused it.


def judge(error: BaseException, status: int, *, is_personal: bool) -> Failure | Sign:
    """`status` is that of the source's HTTP reply, or 0. `is_personal` says that the credential isn't the source's."""
    if isinstance(error, NeedsScopes):
        return Sign.ANSWERED
    if isinstance(error, StateLost) or status == 429:
        return Sign.NOTHING
    if isinstance(error, Unauthorized | UnusableKey) or status in (401, 403):
        if is_personal:
            return Sign.NOTHING
        return Failure(CallProblem.REJECTED, may_be_the_callers=status == 403)
    if status >= 500:
        return Failure(CallProblem.ERRORS, may_be_the_callers=status not in (502, 503, 504))
    if status >= 400 or isinstance(error, Answered):
        return Sign.ANSWERED
    if isinstance(error, NotFollowed):
        return Failure(CallProblem.NO_REPLY, may_be_the_callers=True)
    if isinstance(error, SourceUnavailable):
        return Failure(CallProblem.UNAVAILABLE, may_be_the_callers=is_personal and not isinstance(error, Unreachable))
    if isinstance(error, OutcomeUnknown):
        return Failure(CallProblem.NO_REPLY, may_be_the_callers=not error.is_passing)
    if status:
        return Sign.ANSWERED
    return Sign.NOTHING  # It may never have been sent.


class Monitor:
    """What this process knows of one source's health."""

    def __init__(self, source_id: str) -> None:
        self.source_id = source_id
        self.answered_at = -math.inf
        self._lock = threading.Lock()
        self._health: str = Health.UNKNOWN
        self._problem = ""
        self._forget_failures()

    def _forget_failures(self) -> None:
        self._failures = 0
        self._alike = 0  # How many of the latest failures had the same problem.
        self._last_problem = ""
        self._users: set[object] = set()
        self._tools: set[str] = set()
        self._paused_until = 0.0

    def observe(self, health: str, problem: str) -> None:
        """Take note of what is stored. Another process, or a corrected setting, may have ended the trouble."""
        with self._lock:
            if self._problem and not problem:
                self._forget_failures()
            self._health, self._problem = health, problem

    @property
    def problem(self) -> str:
        """The stored problem, in words."""
        return str(CallProblem(self._problem or CallProblem.UNAVAILABLE).label)

    @property
    def keeps_failing(self) -> bool:
        return self._paused_until > 0

    @property
    def is_paused(self) -> bool:
        return self._paused_until > time.monotonic()

    def seconds_to_wait(self, user_id: object, tool_id: str) -> int:
        """0 if a call may be sent now. After each pause, one call is let through to try the source.

        One user's failures shut no other user out, and one tool's failures no other tool.
        """
        with self._lock:
            if not (self.keeps_failing and _concerns(self._users, user_id) and _concerns(self._tools, tool_id)):
                return 0
            left = self._paused_until - time.monotonic()
            if left > 0:
                return math.ceil(left)
            self._paused_until = time.monotonic() + pause_seconds()
            return 0

    def note(self, outcome: Failure | Sign, user_id: object, tool_id: str) -> None:
        if isinstance(outcome, Failure):
            self._failed(outcome, user_id, tool_id)
        elif outcome is Sign.ANSWERED:
            self.mark_working()
        else:
            with self._lock:  # If this was the trial, the next call may try.
                self._paused_until = min(self._paused_until, time.monotonic())

    def mark_working(self) -> None:
        with self._lock:
            self.answered_at = time.monotonic()
            self._forget_failures()
            if self._health not in (Health.UNKNOWN, Health.FAILING):
                return
            self._health, self._problem = Health.WORKING, ""
        # A sync that failed in the same outage is made again, and says so if it still fails.
        self._store(Q(call_problem__gt=""), call_problem="", problem="", next_sync_at=timezone.now())
        is_in_doubt = Q(call_problem="", health__in=(Health.UNKNOWN, Health.FAILING))
        self._store(is_in_doubt, health=Health.WORKING, checked_at=timezone.now())

    def _failed(self, failure: Failure, user_id: object, tool_id: str) -> None:
        with self._lock:
            self._failures += 1
            if failure.problem != self._last_problem:
                self._last_problem, self._alike = failure.problem, 0
            self._alike += 1
            if len(self._users) < ENOUGH_USERS:
                self._users.add(user_id)
            self._tools.add(tool_id)
            is_widespread = len(self._users) >= ENOUGH_USERS or len(self._tools) >= ENOUGH_TOOLS
            if self._failures < FAILING_AFTER or (failure.may_be_the_callers and not is_widespread):
                return
            if self._failures >= PAUSED_AFTER:
                self._paused_until = time.monotonic() + pause_seconds()
            if self._problem and self._alike < FAILING_AFTER:
                return
        self.mark_failing(failure.problem)

    def mark_failing(self, problem: CallProblem) -> None:
        with self._lock:
            if self._problem == problem:
                return
            self._health, self._problem = Health.FAILING, problem
        logger.warning("The source %s is failing. %s", self.source_id, problem.label)
        self._store(~Q(call_problem=problem), health=Health.FAILING, call_problem=problem, checked_at=timezone.now())
        # Listing an MCP server's tools is a harmless way to find out when it is back.
        self._store(Q(source__kind=SourceKind.MCP), next_sync_at=timezone.now())

    def _store(self, condition: Q, **fields: object) -> None:
        """A call's outcome matters more than this. If it fails, the next call reads the old health and tries again."""
        try:
            with database.platform_connection():
                SourceState.objects.filter(condition, pk=self.source_id).update(**fields)
        except Error as error:
            logger.warning("The health of the source %s could not be stored: %s", self.source_id, error)


def _concerns(failed: Collection[object], one: object) -> bool:
    return len(failed) > 1 or one in failed


_monitors = per_process(dict[str, Monitor])


def of(source_id: str) -> Monitor:
    return _monitors().get(source_id) or _monitors().setdefault(source_id, Monitor(source_id))


def paused() -> list[str]:
    return [source_id for source_id, monitor in _monitors().copy().items() if monitor.is_paused]


def pause_seconds() -> float:
    return config.current().heartbeat_seconds
