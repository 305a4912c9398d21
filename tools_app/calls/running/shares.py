"""Keeps one source from taking all of a process, and keeps calls away from a source that is paused.

Every run of an imported tool holds a place here, whether it has a slot of its own in the pool or is nested in another.
A source may hold three quarters of what the other sources leave: of the pool, and of a worker's threads.
"""

import math
import threading
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

from tools_app.calls import timing
from tools_app.definition import config
from tools_app.definition.errors import Unavailable
from tools_app.models import Call
from tools_app.models.source import CallProblem
from tools_app.runtime.process import per_process
from tools_app.sources import health

if TYPE_CHECKING:
    from tools_app.calls.running.run import Run

FEW = 4  # The last eighth of a share is kept for users who hold fewer places than this.

worker_threads: int | None = None  # How many jobs this process runs at a time, if it is a worker.


class Place:
    """One run's place at its source. It is left at the end of its `with` block, unless a run has been given it."""

    def __init__(self, source: str, call: Call, parent: "Run | None") -> None:
        self.source = source
        self.user_id = call.user_id
        self.job = call  # The outermost call that waits for this one.
        if parent:
            self.job = parent.outermost.call
        self.taken_at = time.monotonic()
        self._is_given = False

    def __enter__(self) -> "Place":
        return self

    def __exit__(self, *error: object) -> None:
        if not self._is_given:
            self.leave()

    def give_to(self, run: "Run | None") -> "Run | None":
        if run:
            run.place = self
            self._is_given = True
        return run

    def leave(self) -> None:
        with _shares().lock:
            _shares().places.discard(self)


class _Shares:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.places: set[Place] = set()
        self.refused_at: dict[str, float] = {}  # When each source's share was last too small for a call.


_shares = per_process(_Shares)


def take(source: str, call: Call, parent: "Run | None" = None) -> Place:
    """Raises `Unavailable` if the source has its share already, or is paused."""
    shares, place = _shares(), Place(source, call, parent)
    with shares.lock:
        has_worker_room = _fits_the_worker(source, [each for each in shares.places if each.job is not place.job])
        if not _fits_the_pool(source, shares.places, call) or not (has_worker_room or parent):
            if worker_threads is None:
                shares.refused_at[source] = time.monotonic()
            raise Unavailable(f"The source {source} has as many calls under way as it may.", retry_after=1)
        _require_no_pause(source, call)
        shares.places.add(place)
    if parent and not has_worker_room:
        # A job that has begun to act must be able to finish. So it goes on, and the worker takes another beside it.
        parent.outermost.step_aside()
    return place


def held_up() -> tuple[set[str], set[str]]:
    """The sources whose jobs can't start here now, and the tools whose jobs are waiting for those sources."""
    with _shares().lock:
        places = list(_shares().places)
    sources = {place.source for place in places}
    full = {each for each in sources if not (_fits_the_pool(each, places) and _fits_the_worker(each, places))}
    tools = {place.job.tool_id for place in places if place.source in full}
    return full.union(health.paused()), tools


def report_hanging_sources() -> None:
    """A call's time limit may be minutes away. A source that has filled its share and gone silent is failing now."""
    shares, long_ago = _shares(), time.monotonic() - timing.heartbeat().total_seconds()
    with shares.lock:
        waited_for = {place.source for place in shares.places if place.taken_at < long_ago}
        shares.refused_at = {
            source: moment
            for source, moment in shares.refused_at.items()
            if any(place.source == source for place in shares.places)
        }
        refused_at = shares.refused_at.copy()
    for source in waited_for & refused_at.keys():
        monitor = health.of(source)
        if monitor.answered_at < min(long_ago, refused_at[source]) and not monitor.keeps_failing:
            monitor.mark_failing(CallProblem.HANGING)


def _require_no_pause(source: str, call: Call) -> None:
    monitor = health.of(source)
    seconds = monitor.seconds_to_wait(call.user_id, call.tool_id)
    if seconds:
        detail = f"The source {source} keeps failing, so nothing is sent to it for a moment. {monitor.problem}"
        raise Unavailable(detail, code="source_unavailable", retry_after=seconds)


def _fits_the_pool(source: str, places: Collection[Place], call: Call | None = None) -> bool:
    own = [place for place in places if place.source == source]
    share = _share_of(config.current().pool_size - (len(places) - len(own)))
    if call and worker_threads is None and len(own) >= share - share // 8:
        return len(own) < share and sum(place.user_id == call.user_id for place in own) < FEW
    return len(own) < share


def _fits_the_worker(source: str, places: Collection[Place]) -> bool:
    if worker_threads is None:
        return True
    own = {place.job.pk for place in places if place.source == source}
    others = {place.job.pk for place in places} - own
    return len(own) < _share_of(worker_threads - len(others))


def _share_of(room: int) -> int:
    return max(1, math.floor(room * 3 / 4))
