"""The turns that run in this process. They share one event loop, and depend on no client's connection."""

import asyncio
import collections
import contextlib
import contextvars
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from tools_app.calls import timing
from tools_app.chat import conversations
from tools_app.chat.clients.showing import Shown
from tools_app.models import Message
from tools_app.runtime import bridge, database, fairness, log_ids, shutdown, threads, tracing
from tools_app.runtime.process import per_process

if TYPE_CHECKING:
    from tools_app.chat.model.assistant import Assistant

T = TypeVar("T")

MAX_TURNS = 500
VIEWS_KEPT = 100


class Feed:
    """The latest views of a reply that is being written here. A reader that falls behind skips some, and loses nothing
    but progress, since each view is the whole reply.
    """

    def __init__(self, user_id: object) -> None:
        self.user_id = user_id
        self._views: collections.deque[tuple[int, Shown]] = collections.deque(maxlen=VIEWS_KEPT)
        self._count = 0
        self._is_closed = False
        self._readers: set[Callable[[], None]] = set()
        self._lock = threading.Lock()

    def publish(self, view: Shown) -> None:
        with self._lock:
            self._count += 1
            self._views.append((self._count, view))
        self._wake()

    def close(self) -> None:
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        for wake in self._readers.copy():
            wake()

    async def read(self, *, from_the_start: bool, quiet_seconds: float) -> AsyncGenerator[list[Shown], None]:
        """Yield the new views until the turn is over, and no views after each quiet spell."""
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(woken.set)

        seen = 0 if from_the_start else self._count - 1
        self._readers.add(wake)
        try:
            while True:
                woken.clear()
                was_closed = self._is_closed
                with self._lock:
                    views = [view for number, view in self._views if number > seen]
                    seen = self._count
                if views:
                    yield views
                if was_closed:
                    return
                try:
                    await asyncio.wait_for(woken.wait(), quiet_seconds)
                except TimeoutError:
                    yield []
        finally:
            self._readers.discard(wake)


_feeds = per_process(dict[tuple[int, int], Feed])  # By the id and the attempt of the reply.
_tasks: set[asyncio.Task[None]] = set()  # The loop itself keeps no task alive.


def start(reply: Message, assistant: "Assistant | None" = None) -> Feed:
    """Start the turn for a reply that the caller has claimed. A request passes the `assistant` that it has checked."""
    key = (reply.pk, reply.attempt)
    feed = _feeds()[key] = Feed(reply.conversation.user_id)
    request_id, span = log_ids.request_id.get(), tracing.traceparent()

    async def run() -> None:
        try:
            with log_ids.labelled(request=request_id), tracing.resumed(span):
                run_turn = await while_showing_life(reply, _load)
                await run_turn(reply, feed, assistant)
        finally:
            del _feeds()[key]
            feed.close()

    def create_task() -> None:
        task = asyncio.ensure_future(run())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

    bridge.turns_loop().call_soon_threadsafe(create_task, context=contextvars.Context())
    return feed


def _load() -> Callable[[Message, Feed, "Assistant | None"], Awaitable[None]]:
    from tools_app.chat import turn

    return turn.run


async def while_showing_life(reply: Message, function: Callable[[], T]) -> T:
    """Do work that comes before a turn's own heartbeat. On a busy machine, imports can outlast the claim."""
    work = asyncio.ensure_future(threads.on_own_thread(function))
    while True:
        await asyncio.wait([work], timeout=timing.heartbeat().total_seconds())
        if work.done():
            return work.result()
        with contextlib.suppress(*database.UNAVAILABLE):
            await database.query(conversations.show_life, reply.conversation_id)


def take_up(conversation_id: int, *, is_unprompted: bool) -> bool:
    """Start the conversation's next turn, if it has one. Returns whether it had."""
    try:
        with conversations.locked(conversation_id) as conversation:
            reply = conversations.advance(conversation, is_unprompted=is_unprompted)
    except conversations.Gone:
        return False
    if reply:
        start(reply)
    return reply is not None


def feed_of(reply: Message) -> Feed | None:
    return _feeds().get((reply.pk, reply.attempt))


def has_room(user_id: object = None) -> bool:
    feeds = list(_feeds().values())
    held = sum(feed.user_id == user_id for feed in feeds)
    return not shutdown.has_begun() and fairness.has_room(MAX_TURNS, taken=len(feeds), by_this_user=held)


def is_idle() -> bool:
    return not _feeds()
