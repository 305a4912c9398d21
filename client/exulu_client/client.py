"""The client, with the routes for tools, calls and files. `blocking.py` offers the same methods to sync code."""

import copy
import dataclasses
import io
import itertools
import math
import os
import re
import time
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import ExitStack, aclosing, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import httpx2
from pydantic import BaseModel

from exulu_client.chat import ChatRoutes
from exulu_client.errors import ExuluError, Unreachable
from exulu_client.people import PeopleRoutes
from exulu_client.routes import DEFAULT_WAIT, MAX_SILENCE, check_user, checked_key, json_request, path_of
from exulu_client.session import API, Request, Session, media_type
from exulu_client.shapes import Agent, Call, File, Progress, Result, Tool
from exulu_client.tokens import ClientCredentials, Token
from exulu_client.wire import AsyncWire, BlockingWire

SHORT_WAIT = 5

Inputs = Mapping[str, Any] | BaseModel | str | None


class AsyncClient(ChatRoutes, PeopleRoutes):
    """A connection to one platform, for one event loop.

    `url` and `token` default to the variables EXULU_URL and EXULU_TOKEN. `timeout` is the seconds of silence that a
    request bears, on top of any `wait`. A request is tried `retries` more times, unless the platform asks for a pause
    of over `max_retry_after` seconds. Pass `http` for your own certificates or proxy, and close it yourself.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | ClientCredentials | None = None,
        *,
        timeout: float = 30,
        retries: int = 4,
        max_retry_after: float = 60,
        http: httpx2.AsyncClient | BlockingWire | None = None,
    ) -> None:
        url = _checked_url(os.environ.get("EXULU_URL", "") if url is None else url)
        held = Token(os.environ.get("EXULU_TOKEN", "") if token is None else token)
        wire = http if isinstance(http, BlockingWire) else AsyncWire(http)
        self._session = Session(url, held, wire, timeout, retries, max_retry_after)

    def __repr__(self) -> str:
        return f"AsyncClient({self._session.url!r}, user={self._session.user!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections. On a client from `for_user` this does nothing, since they aren't its own."""
        if self._session.user is None:
            await self._session.wire.close()

    def for_user(self, user: str) -> Self:
        """A client that acts for one of the application's own users. It shares this one's connections and token."""
        check_user(user)
        theirs = copy.copy(self)
        theirs._session = dataclasses.replace(self._session, user=user)
        return theirs

    # Agents and tools

    def agents(self) -> AsyncGenerator[Agent]:
        """The agents that the caller may use."""
        return self._pages("/agents", Agent)

    async def tools(self, agent: str, *, category: str | None = None, type: str | None = None) -> list[Tool]:
        """The agent's tools that the caller may call."""
        return [
            tool async for tool in self._pages(path_of("agents", agent, "tools"), Tool, category=category, type=type)
        ]

    async def search(self, agent: str, words: str, *, limit: int = 10) -> list[Tool]:
        """The agent's tools that best match a few plain words, best first."""
        return [tool async for tool in self._pages(path_of("agents", agent, "tools"), Tool, q=words, limit=limit)]

    # Calls

    async def execute(
        self,
        agent: str,
        tool: str,
        inputs: Inputs = None,
        *,
        wait: float | None = None,
        background: bool = False,
        conversation: str | None = None,
        project: str | None = None,
        items: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Call:
        """Make a call, and return it once it has ended or needs a person, or after `wait` seconds.

        `wait` is 30 by default, 0 for a job, and 60 at most. Give an `idempotency_key` of your own if your program may
        repeat this after a restart.
        """
        key = checked_key(idempotency_key)
        where = {"conversation": conversation, "project": project, "items": items}
        path = path_of("agents", agent, "tools", tool, "execute")
        request = json_request("POST", path, inputs=inputs, background=background, wait=wait, **where)
        request.idempotency_key = key
        return await self._session.ask(request, Call)

    async def get(self, call: Call | str) -> Call:
        """The call as it now stands."""
        return await self._session.ask(Request("GET", path_of("calls", call)), Call)

    def calls(
        self, *, status: str | None = None, conversation: str | None = None, idempotency_key: str | None = None
    ) -> AsyncGenerator[Call]:
        """The caller's own calls and those that they may review, newest first. Pages are fetched as you go."""
        return self._pages("/calls", Call, status=status, conversation=conversation, idempotency_key=idempotency_key)

    async def wait(self, call: Call | str, *, seconds: float = math.inf, for_people: bool = True) -> Call:
        """Return the call once it has ended, or as it stands after `seconds`.

        With `for_people=False`, a call that needs a person is returned too.
        """
        deadline, path, call = time.monotonic() + seconds, path_of("calls", call), await self.get(call)
        while not call.is_final and (for_people or not call.action) and (left := deadline - time.monotonic()) > 0:
            # A wait for a person that begins between two requests doesn't end the second, so those are kept short.
            wait = min(left, DEFAULT_WAIT if for_people else SHORT_WAIT)
            call = await self._session.ask(Request("GET", path, {"params": {"wait": wait}}, wait=wait), Call)
        return call

    async def events(self, call: Call | str, *, after: int = 0) -> AsyncGenerator[Progress | Call]:
        """The call's progress after event number `after`, and the call at each new status, until it ends.

        A stream that breaks is resumed, with no event lost or repeated.
        """
        session, path, failures, latest = self._session, path_of("calls", call, "events"), 0, None
        while True:
            request = Request("GET", path, headers={"Last-Event-ID": str(after)}, wait=MAX_SILENCE)
            try:
                async with session.open(request) as response:
                    if media_type(response) != "text/event-stream":
                        raise await session.foreign(response)
                    async for event in session.wire.events(httpx2.EventSource(response, max_event_size=None)):
                        failures = 0
                        if event.event == "progress":
                            progress = session.parsed(response, event.data, Progress, number=event.id)
                            after = progress.number
                            yield progress
                        elif event.event == "status":
                            now = session.parsed(response, event.data, Call)
                            if latest != (latest := (now.status, now.action)):
                                yield now
                            if now.is_final:
                                return
                raise Unreachable(f"The platform at {session.url} closed the stream before the call had ended.")
            except ExuluError as error:
                await session.pause_or_raise(request, error, failures)
                failures += 1

    async def result(self, call: Call | str) -> Result:
        """The whole result, for a call that is `truncated`."""
        return await self._session.ask(Request("GET", path_of("calls", call, "result")), Result)

    async def approve(
        self,
        call: Call | str,
        *,
        reason: str | None = None,
        remember: bool = False,
        changes: Mapping[str, Any] | None = None,
        edits: int | None = None,
        wait: float | None = None,
    ) -> Call:
        """Approve a call, and wait for it as `execute` does. If its `action.call` is set, approve that one instead.

        `changes` corrects inputs. If somebody else has corrected them since `call` was read, this is refused as
        `call_edited`. With an id in place of the call, pass the `edits` that you saw.
        """
        if edits is None and isinstance(call, Call):
            edits = call.edits
        corrections = {"changes": changes and dict(changes), "edits": edits or None}
        path = path_of("calls", call, "approve")
        request = json_request("POST", path, reason=reason, remember=remember, wait=wait, **corrections)
        return await self._session.ask(request, Call)

    async def deny(self, call: Call | str, *, reason: str | None = None) -> Call:
        """Deny a call. The model is told the reason."""
        return await self._session.ask(json_request("POST", path_of("calls", call, "deny"), reason=reason), Call)

    async def cancel(self, call: Call | str, *, reason: str | None = None) -> Call:
        """Cancel one of the caller's own calls. This undoes nothing that the tool has done."""
        return await self._session.ask(json_request("POST", path_of("calls", call, "cancel"), reason=reason), Call)

    # Files

    async def upload(
        self, content: bytes | os.PathLike[str] | BinaryIO, *, name: str | None = None, media_type: str | None = None
    ) -> File:
        """Store a file, which can then be an input. A path or a stream is sent in pieces, from its start."""
        if isinstance(content, str):
            raise TypeError("Pass Path(...) for a file, or text.encode() for its content.")
        with ExitStack() as stack:
            if isinstance(content, os.PathLike):
                content = stack.enter_context(Path(content).open("rb"))  # noqa: ASYNC230 (httpx2 reads it in pieces)
            stream = io.BytesIO(content) if isinstance(content, bytes) else content
            name = name or Path(str(getattr(stream, "name", "file"))).name
            can_seek = stream.seekable()
            form = {"files": {"file": (name, stream if can_seek else _OfUnknownLength(stream), media_type)}}
            request = Request("POST", "/files", form, is_repeatable=False, is_rewindable=can_seek)
            return await self._session.ask(request, File)

    def files(self) -> AsyncGenerator[File]:
        """The caller's files, newest first."""
        return self._pages("/files", File)

    async def chunks(self, file: File | str) -> AsyncGenerator[bytes]:
        """A file's content, in pieces. A download that breaks goes on where it was."""
        session, request, given = self._session, Request("GET", path_of("files", file)), 0
        for attempt in itertools.count():
            try:
                async with session.open(request) as response:
                    if not response.headers.get("Content-Disposition", "").startswith("attachment"):
                        raise await session.foreign(response)
                    read = 0
                    async for chunk in session.wire.chunks(response):
                        read += len(chunk)
                        if read > given:  # A file never changes, so what was given before can be skipped.
                            yield chunk[given - read :]
                            given = read
                return
            except ExuluError as error:
                await session.pause_or_raise(request, error, attempt)

    async def download(self, file: File | str, to: str | os.PathLike[str]) -> Path:
        """Write a file's content to the path `to`, which is only replaced once all of it has come."""
        partial = Path(to).with_name(f".{uuid.uuid4()}.part")
        try:
            with partial.open("wb") as stream:
                async with aclosing(self.chunks(file)) as chunks:
                    async for chunk in chunks:
                        stream.write(chunk)
            return partial.replace(to)
        finally:
            partial.unlink(missing_ok=True)

    async def delete_file(self, file: File | str) -> None:
        await self._delete(path_of("files", file))


class _OfUnknownLength:
    """Hides a pipe's descriptor, from which httpx2 would conclude that it is empty."""

    def __init__(self, stream: BinaryIO) -> None:
        self.read = stream.read


def _checked_url(url: str) -> str:
    """No complaint quotes the URL, which may hold a password, or be a token in the wrong place."""
    url = url.strip()
    if not url:
        raise ValueError("Pass a url such as https://tools.example.com, or set EXULU_URL.")
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("The platform's URL must begin with https:// or http://.")
    if not re.fullmatch(r"\w+://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise ValueError("The platform's URL must have a host, and no password, query, fragment or space.")
    with suppress(httpx2.InvalidURL):
        if 0 <= (httpx2.URL(url).port or 0) < 2**16:
            return url.rstrip("/").removesuffix(API)
    raise ValueError("The platform's URL has a host or a port that is not valid.")
