"""Tells this process when a call has changed, whichever process changed it.

A message through Redis arrives quickly, but may be lost. So we also poll the database, which does the whole job where
there is no Redis.
"""

import contextlib
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import methodcaller

from tools_app.definition import config
from tools_app.models import Call
from tools_app.runtime import shared_redis, shutdown
from tools_app.runtime.process import per_process, start_thread
from tools_app.runtime.threads import repeat

CHANNEL = "exulu:calls"
POLL_SECONDS = 0.1
SAFETY_POLL_SECONDS = 2
POLL_BATCH = 500
GATHER_SECONDS = 0.01

Revision = tuple[int, int]
NOTHING_NEW: Revision = (0, 0)


@dataclass(eq=False)
class _Watch:
    call_id: uuid.UUID
    wake: Callable[[Revision], None]
    poll_at: float = field(default_factory=lambda: time.monotonic() + POLL_SECONDS)


class _Switchboard:
    """Who in this process watches which call. Only writers take the lock, since they replace a tuple whole."""

    def __init__(self) -> None:
        self.name = uuid.uuid4().hex
        self.watches: dict[uuid.UUID, tuple[_Watch, ...]] = {}
        self.lock = threading.Lock()
        self.subscribed = False
        self.pause = POLL_SECONDS
        repeat("poller", self.poll, lambda: self.pause)
        self.outbox: queue.SimpleQueue[str] | None = None
        url = config.current().redis_url
        if url:
            outbox = self.outbox = queue.SimpleQueue()
            start_thread("subscriber", lambda: self.subscribe(url))
            start_thread("publisher", lambda: self.publish(url, outbox))

    def wake(self, call_id: uuid.UUID, revision: Revision) -> None:
        for watch in self.watches.get(call_id, ()):
            watch.wake(revision)

    def poll(self) -> None:
        started = time.monotonic()
        watches = [watch for group in self.watches.copy().values() for watch in group]
        if shutdown.has_begun():
            for watch in watches:
                watch.wake(NOTHING_NEW)
        due = [watch for watch in watches if watch.poll_at <= started]
        for first in range(0, len(due), POLL_BATCH):
            calls = Call.objects.filter(pk__in={watch.call_id for watch in due[first : first + POLL_BATCH]})
            for call_id, version, progress_count in calls.values_list("pk", "version", "progress_count"):
                self.wake(call_id, (version, progress_count))
        for watch in due:
            watch.poll_at = started + (SAFETY_POLL_SECONDS if self.subscribed else 0)
        # However many clients wait, polling takes a small share of the process.
        self.pause = min(max(POLL_SECONDS, 10 * (time.monotonic() - started)), SAFETY_POLL_SECONDS)

    def publish(self, url: str, outbox: "queue.SimpleQueue[str]") -> None:
        """Send changes to Redis from one thread, so that no call waits for Redis and a burst becomes one message."""
        while True:
            lines = [self.name, outbox.get(), *(outbox.get() for _ in range(outbox.qsize()))]
            shared_redis.at(url).attempt(methodcaller("publish", CHANNEL, "\n".join(lines)))
            time.sleep(GATHER_SECONDS)

    def subscribe(self, url: str) -> None:
        redis = shared_redis.at(url)
        while True:
            with contextlib.suppress(redis.error, ValueError), redis.client.pubsub() as channel:
                channel.subscribe(CHANNEL)
                while True:
                    message = channel.get_message(ignore_subscribe_messages=True, timeout=30)
                    self.subscribed = True
                    if message is None:
                        continue
                    sender, *lines = message["data"].decode().splitlines()
                    for call_id, version, progress_count in map(str.split, lines if sender != self.name else ()):
                        self.wake(uuid.UUID(call_id), (int(version), int(progress_count)))
            self.subscribed = False
            time.sleep(1)


_switchboard = per_process(_Switchboard)


@contextlib.contextmanager
def watching(call_id: uuid.UUID, wake: Callable[[Revision], None]) -> Iterator[None]:
    """During the block, call `wake` with the call's revision.

    It may be called on any thread, and also when nothing is new. It must return quickly.
    """
    board, watch = _switchboard(), _Watch(call_id, wake)
    with board.lock:
        board.watches[call_id] = (*board.watches.get(call_id, ()), watch)
    try:
        yield
    finally:
        with board.lock:
            others = tuple(other for other in board.watches[call_id] if other is not watch)
            if others:
                board.watches[call_id] = others
            else:
                del board.watches[call_id]


def announce(call: Call) -> None:
    board, (version, progress_count) = _switchboard(), call.revision
    board.wake(call.pk, (version, progress_count))
    if board.outbox and not _was_over_at_once(call):
        board.outbox.put(f"{call.pk} {version} {progress_count}")


def _was_over_at_once(call: Call) -> bool:
    """Whether the call began and ended here within one polling interval.

    Nobody needs a message about such a call. If another process watches it, its first poll is still to come.
    """
    if call.background or call.version != 1 or call.finished_at is None or call.started_at is None:
        return False
    return (call.finished_at - call.created_at).total_seconds() < POLL_SECONDS
