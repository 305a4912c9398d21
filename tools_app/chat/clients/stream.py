"""Tells a client of one reply, from any process, until the reply has ended or needs a person.

If its turn runs here, the client hears of each word at once. Otherwise we read the stored reply a few times a second.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Iterable

from tools_app.chat import content, conversations, turns
from tools_app.chat.clients import showing
from tools_app.chat.clients.chunks import Chunk, Differ
from tools_app.chat.clients.client_messages import ClientMessage
from tools_app.chat.clients.showing import Shown
from tools_app.chat.conversations import State
from tools_app.definition import plain_json
from tools_app.models import Message
from tools_app.people.tokens import Caller
from tools_app.runtime import database, shutdown

HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}
HEARTBEAT_SECONDS = 10
POLL_SECONDS = 0.25

_REMOVED = "This answer has been removed. Load the conversation again."
_RESTARTING = "The server is restarting, and the answer goes on there. Load the conversation again in a moment."


async def encoded(
    reply: Message, viewer: Caller, feed: turns.Feed | None = None, known: ClientMessage | None = None
) -> AsyncGenerator[bytes, None]:
    """`feed` is given if this request has started the turn, and `known` is what its client has of the reply."""
    differ, last_view = Differ(known), None
    sent_at = time.monotonic()
    yield _events([{"type": "start", "messageId": reply.key}])
    problem = _RESTARTING
    try:
        async with contextlib.aclosing(_views(reply, viewer, feed)) as news:
            async for views in news:
                chunks = [chunk for view in views for chunk in differ.chunks(view)]
                last_view = views[-1] if views else last_view
                if chunks or time.monotonic() - sent_at >= HEARTBEAT_SECONDS:
                    yield _events(chunks) or b": heartbeat\n\n"
                    sent_at = time.monotonic()
    except conversations.Gone:
        problem, last_view = _REMOVED, None
    yield _events([*differ.end_step(), *_ending(last_view, problem)]) + b"data: [DONE]\n\n"


def _ending(view: Shown | None, problem: str) -> list[Chunk]:
    """The SDK stops reading at an error, so the metadata comes before that."""
    if view is None or view["metadata"]["status"] in (State.QUEUED, State.RUNNING):
        return [{"type": "error", "errorText": problem}, {"type": "finish", "finishReason": "error"}]
    metadata = view["metadata"]
    if metadata["error"]:
        error = {"type": "error", "errorText": metadata["error"]["message"]}
        return [
            {"type": "message-metadata", "messageMetadata": metadata},
            error,
            {"type": "finish", "finishReason": "error"},
        ]
    reason = {State.DONE: "stop", State.WAITING: "tool-calls"}.get(metadata["status"], "other")
    return [{"type": "finish", "finishReason": reason, "messageMetadata": metadata}]


async def _views(reply: Message, viewer: Caller, feed: turns.Feed | None) -> AsyncGenerator[list[Shown], None]:
    from_the_start = feed is not None
    while True:
        if feed:
            async with contextlib.aclosing(feed.read(from_the_start=from_the_start, quiet_seconds=1)) as news:
                async for views in news:
                    yield [showing.for_viewer(view, viewer) for view in views]
        from_the_start = False
        try:
            reply, view, has_news = await database.query(_read, reply.pk, viewer)
        except database.UNAVAILABLE:
            yield []
        else:
            yield [view]
            if not has_news and reply.state not in (State.QUEUED, State.RUNNING):
                return
        feed = turns.feed_of(reply)
        if feed is None and shutdown.has_begun():
            return
        if feed is None:
            await asyncio.sleep(POLL_SECONDS)


def _read(reply_id: int, viewer: Caller) -> tuple[Message, Shown, bool]:
    """The reply as it is stored, and whether it is about to go on because one of its calls has moved."""
    reply = Message.objects.select_related("conversation").filter(pk=reply_id).first()
    if reply is None:
        raise conversations.Gone
    if reply.state == State.RUNNING:  # Its turn keeps the calls up to date.
        return reply, showing.for_viewer(showing.message(reply, content.of(reply), viewer.user), viewer), False
    [view] = showing.as_they_stand([reply], viewer)
    has_news = reply.state == State.WAITING and bool(conversations.moved_calls(reply.conversation))
    if has_news and turns.has_room(viewer.user.pk):
        turns.take_up(reply.conversation_id, is_unprompted=False)
    return reply, view, has_news


def _events(chunks: Iterable[Chunk]) -> bytes:
    return "".join(f"data: {plain_json.dumps_line(chunk)}\n\n" for chunk in chunks).encode()
