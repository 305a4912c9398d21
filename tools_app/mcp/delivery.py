"""Watches a request's connection, so that an outcome counts as delivered only once it has been written to it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from tools_app.mcp.calling import Visit
from tools_app.runtime import threads
from tools_app.runtime.handoff import Message, Receive, Send


@contextlib.asynccontextmanager
async def watched(visit: Visit, body: bytes, receive: Receive, send: Send) -> AsyncIterator[tuple[Receive, Send]]:
    """Give the SDK a `receive` that begins with the body, which has been read already, and a `send`."""
    listener, reply = visit.listener, visit.reply
    unread = [{"type": "http.request", "body": body}]
    disconnected = asyncio.Event()

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        if not reply.is_sent:
            listener.has_left = True
        disconnected.set()

    async def replay() -> Message:
        if unread:
            return unread.pop()
        await disconnected.wait()
        return {"type": "http.disconnect"}

    async def send_and_note(message: Message) -> None:
        await send(message)
        # Progress and pings go the same way. Only the result names the call.
        if reply.outcome_of and str(reply.outcome_of.pk).encode() in message.get("body", b""):
            reply.is_sent = reply.is_sent or not listener.has_left

    def finish() -> None:
        try:
            if reply.outcome_of and reply.is_sent:
                listener.deliver(reply.outcome_of)
        finally:
            listener.close()

    watcher = asyncio.create_task(watch())
    try:
        yield replay, send_and_note
    finally:
        watcher.cancel()
        await asyncio.shield(threads.on_own_thread(finish))
