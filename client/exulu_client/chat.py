"""The routes for conversations. The stream brings a reply's text early, and the stored reply says how it has ended."""

import itertools
import math
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

import httpx2

from exulu_client.errors import ExuluError, Refused, Unreachable
from exulu_client.messages import Conversation, ConversationSummary, Message, ToolCall
from exulu_client.routes import MAX_SILENCE, Routes, checked_key, json_request, path_of
from exulu_client.session import Request, Session, media_type
from exulu_client.shapes import File, Shape

POLL_SECONDS = 1
RECENT_MESSAGES = 4
BEING_WRITTEN = ("queued", "running")


class ChatRoutes(Routes):
    async def chat(
        self,
        agent: str,
        conversation: str,
        text: str,
        *,
        files: Sequence[File] = (),
        project: str | None = None,
        items: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Message:
        """Send a message, and return the reply once it has ended or needs a person.

        A new id for `conversation` begins one. The `idempotency_key` is the message's id: give your own if your program
        may repeat this after a restart.
        """
        pieces = self.stream_chat(
            agent, conversation, text, files=files, project=project, items=items, idempotency_key=idempotency_key
        )
        return await _whole(pieces)

    def stream_chat(
        self,
        agent: str,
        conversation: str,
        text: str,
        *,
        files: Sequence[File] = (),
        project: str | None = None,
        items: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncGenerator[str | Message]:
        """Like `chat`, but it yields the text in pieces, and then the reply. Leaving early doesn't stop the model."""
        parts = [{"type": "file", "url": it.url, "mediaType": it.media_type, "filename": it.name} for it in files]
        if text:
            parts.append({"type": "text", "text": text})
        message = {"id": checked_key(idempotency_key), "role": "user", "parts": parts}
        request = _post(agent, conversation, message, project=project, items=items)
        request.idempotency_key = str(message["id"])
        return _Follower(self._session, agent, conversation).follow(request)

    async def answer(
        self,
        reply: Message,
        question: ToolCall,
        *,
        approved: bool,
        reason: str | None = None,
        project: str | None = None,
        items: Sequence[str] | None = None,
    ) -> Message:
        """Approve or deny one of `reply.questions`, and return the reply once it has ended or needs a person again.

        An approval counts only for the inputs that `reply` shows, and only if `question.action.can_decide`.
        """
        if question not in reply.questions:
            raise ValueError("Pass one of the reply's `questions`.")
        part = next(part for part in reply.parts if part.get("toolCallId") == question.id)
        approval = {"id": part["approval"]["id"], "approved": approved, "reason": reason}
        answered = part | {"state": "approval-responded", "approval": approval}
        return await self._go_on(reply, [answered], project=project, items=items)

    async def retry(self, reply: Message, *, project: str | None = None, items: Sequence[str] | None = None) -> Message:
        """Let a conversation's last reply go on, if it has failed or was stopped. No call is made a second time."""
        return await self._go_on(reply, [], project=project, items=items)

    def resume(self, agent: str, conversation: str) -> AsyncGenerator[str | Message]:
        """The reply that is being written, from its start, as `stream_chat` yields it. There may be none."""
        follower = _Follower(self._session, agent, conversation)
        return follower.follow(follower.resuming())

    async def stop(self, agent: str, conversation: str) -> ConversationSummary:
        """Stop the model, and keep what it has said. Calls that have begun go on."""
        return await self._session.ask(Request("POST", f"{_path(agent, conversation)}/stop"), ConversationSummary)

    async def wait_for_reply(self, reply: Message, *, seconds: float = math.inf) -> Message:
        """Wait until the conversation has gone on from `reply`, and return its latest reply.

        That is returned as it stands if the conversation waits for nothing, or after `seconds`.
        """
        deadline = time.monotonic() + seconds
        while True:
            found = await _read(self._session, reply.agent, reply.conversation, last=1)
            latest, left = found.messages[-1], deadline - time.monotonic()
            if found.status == "idle" or left <= 0 or _has_gone_on(reply, latest):
                return latest
            await self._session.wire.sleep(min(left, POLL_SECONDS))

    def conversations(self, agent: str) -> AsyncGenerator[ConversationSummary]:
        """The caller's conversations with the agent. The one that has changed last comes first."""
        return self._pages(path_of("agents", agent, "chat"), ConversationSummary)

    async def conversation(self, agent: str, id: str, *, last: int | None = None) -> Conversation:
        """The conversation with all its messages, or the `last` few, and with every call as it now stands."""
        return await _read(self._session, agent, id, last=last)

    async def delete_conversation(self, agent: str, id: str) -> None:
        """Its calls go on, and stay on record."""
        await self._delete(_path(agent, id))

    async def _go_on(self, reply: Message, parts: list[dict[str, Any]], **where: object) -> Message:
        message = {"id": reply.id, "role": "assistant", "parts": parts}
        request = _post(reply.agent, reply.conversation, message, **where)
        return await _whole(_Follower(self._session, reply.agent, reply.conversation).follow(request))


class _Chunk(Shape):
    type: str
    messageId: str = ""  # noqa: N815
    id: str = ""
    delta: str = ""


class _Stored(ConversationSummary):
    messages: list[dict[str, Any]]


class _Follower:
    """Follows one reply through as many streams as it takes, and gives each piece of its text once."""

    def __init__(self, session: Session, agent: str, conversation: str) -> None:
        self.session, self.agent, self.conversation = session, agent, conversation
        self.path = _path(agent, conversation)
        self.reply_id = ""
        self.given: dict[str, int] = {}  # How many characters of each text, by its id.

    def resuming(self) -> Request:
        return Request("GET", f"{self.path}/stream", wait=MAX_SILENCE)

    async def follow(self, first: Request) -> AsyncGenerator[str | Message]:
        """Once the reply has begun, `first` is not sent again: that would bring back a deleted conversation."""
        request = first
        try:
            while True:
                async with aclosing(self._stream(request)) as pieces:
                    async for piece in pieces:
                        yield piece
                if not self.reply_id:
                    return
                first.may_have_happened |= first.method == "POST"
                reply = await self._stored()
                if reply.status not in BEING_WRITTEN:
                    break
                await self.session.wire.sleep(POLL_SECONDS)
                request = self.resuming()
        except ExuluError as error:
            error.may_have_happened, error.idempotency_key = first.may_have_happened, first.idempotency_key
            raise
        for part in reply.parts:
            if part["type"] == "text" and (rest := self._new(part["id"], 0, part["text"])):
                yield rest
        yield reply

    async def _stream(self, request: Request) -> AsyncGenerator[str]:
        """Tries until a stream has named the reply, or there is none. If it breaks after that, it just ends."""
        for attempt in itertools.count():
            try:
                async with self.session.open(request) as response, aclosing(self._texts(response)) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            except ExuluError as error:
                if self.reply_id and isinstance(error, Unreachable):
                    return
                await self.session.pause_or_raise(request, error, attempt)

    async def _texts(self, response: httpx2.Response) -> AsyncGenerator[str]:
        if response.status_code == 204 and response.request.method == "GET":
            return
        if media_type(response) != "text/event-stream":
            raise await self.session.foreign(response)
        read: dict[str, int] = {}
        async for event in self.session.wire.events(httpx2.EventSource(response, max_event_size=None)):
            if event.data in ("", "[DONE]"):
                continue
            chunk = self.session.parsed(response, event.data, _Chunk)
            if chunk.type == "start":
                self.reply_id = self.reply_id or chunk.messageId
                if chunk.messageId != self.reply_id:  # A later reply is queued, and only that one can be resumed.
                    return
            elif chunk.type == "text-delta":
                start = read.get(chunk.id, 0)
                read[chunk.id] = start + len(chunk.delta)
                if piece := self._new(chunk.id, start, chunk.delta):
                    yield piece
        if not self.reply_id:
            raise Unreachable(f"The platform at {self.session.url} closed the stream before the reply had begun.")

    def _new(self, text_id: str, start: int, text: str) -> str:
        """The part of `text` that hasn't been given yet. Two texts are set apart as they are in `Message.text`."""
        new = text[self.given.get(text_id, 0) - start :]
        if not new:
            return ""
        if self.given and text_id not in self.given:
            new = f"\n\n{new}"
        self.given[text_id] = start + len(text)
        return new

    async def _stored(self) -> Message:
        for last in RECENT_MESSAGES, None:
            for message in (await _read(self.session, self.agent, self.conversation, last=last)).messages:
                if message.id == self.reply_id:
                    return message
        raise Refused.of(409, "conversation_changed", "The reply has been removed by an edit, or regenerated.")


async def _read(session: Session, agent: str, conversation: str, *, last: int | None) -> Conversation:
    request = Request("GET", _path(agent, conversation))
    if last is not None:
        request.options = {"params": {"last": last}}
    stored = await session.ask(request, _Stored)
    messages = [each | {"agent": agent, "conversation": conversation} for each in stored.messages]
    return Conversation.model_validate(stored.model_dump() | {"messages": messages})


async def _whole(pieces: AsyncGenerator[str | Message]) -> Message:
    [reply] = [each async for each in pieces if isinstance(each, Message)]
    return reply


def _has_gone_on(earlier: Message, latest: Message) -> bool:
    """A waiting reply with no question has had its answers, and is about to go on."""
    if latest.status in BEING_WRITTEN or (latest.status == "waiting" and not latest.questions):
        return False
    return (latest.id, latest.status, latest.questions) != (earlier.id, earlier.status, earlier.questions)


def _post(agent: str, conversation: str, message: dict[str, Any], **where: object) -> Request:
    request = json_request("POST", path_of("agents", agent, "chat"), id=conversation, messages=[message], **where)
    request.wait = MAX_SILENCE
    return request


def _path(agent: str, conversation: str) -> str:
    """An id may hold slashes, unless it could then be taken for another conversation's address."""
    steps = conversation.split("/")
    if {"", ".", ".."} & set(steps) or (len(steps) > 1 and steps[-1] in ("stop", "stream")):
        raise ValueError(f"The conversation's id {conversation!r} can't be written into an address.")
    return path_of("agents", agent, "chat", *steps)
