"""The open connections of this process, and who may share one.

A server that keeps state gets a connection for each user's conversation. One that keeps none gets a connection for
each credential. Everything here runs on the loop for sources.
"""

import asyncio
import contextlib
import contextvars
import dataclasses
import time
import uuid
import weakref
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError
from django.utils.crypto import salted_hmac

from tools_app.models.source import digest
from tools_app.runtime.process import per_process
from tools_app.sources import programs
from tools_app.sources.base import Endpoint, Invocation, SourceUnavailable, StateLost, Unauthorized
from tools_app.sources.mcp import sessions
from tools_app.sources.mcp.connection import ConnectionEnded, ServerConnection, Session, SessionEnded
from tools_app.sources.mcp.sessions import Conversation

MAX_PROGRAMS = 16  # These two hold for one source in one process.
MAX_CONNECTIONS = 256
WAIT_FOR_ROOM_SECONDS = 30
RECOVERY_SECONDS = 30  # How long a program may be silent after a call of it was given up.
IDLE_SECONDS = 300
IDLE_SECONDS_WITH_STATE = 1800  # For a connection whose state would be lost with it.
OWNERS_SECONDS = 5  # How often we ask whether the connections' users and sessions still exist.


@dataclass(eq=False)
class _Entry:
    connection: ServerConnection
    session: Session | None  # None if the server keeps no state.
    user_id: Any = None  # Whose own credential it has.
    key: str = ""
    users: int = 1
    used_at: float = field(default_factory=time.monotonic)


class _Pool:
    def __init__(self) -> None:
        self._by_key: dict[str, _Entry] = {}
        self._alive: dict[str, set[_Entry]] = {}  # By source. It includes those that are opening or closing.
        self._turns: weakref.WeakValueDictionary[str, _Turn] = weakref.WeakValueDictionary()
        self._chores: set[asyncio.Task[None]] = set()
        self._owners: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def lend(self, invocation: Invocation) -> AsyncIterator[ServerConnection]:
        """Raises `StateLost` if the conversation's earlier calls ran in a session that this one can't join."""
        shared, conversation = _keys(invocation)
        entry = self._take(shared) or await self._in_turn(invocation, shared, conversation)
        connection = entry.connection
        try:
            connection.use_secret(invocation.secret)
            yield connection
        except ConnectionEnded as error:
            self._drop(entry)
            if entry.session and isinstance(error, SessionEnded):
                raise await sync_to_async(sessions.lose)(conversation, entry.session) from None
            raise
        except asyncio.CancelledError:
            if connection.endpoint.server:
                entry.users += 1
                self._start(self._drop_if_stuck(entry))
            raise
        finally:
            self._give_back(entry)

    async def close_all(self) -> None:
        """Close every connection, and return when their programs have ended."""
        for entry in (entry for alive in self._alive.values() for entry in alive):
            entry.connection.close()
        if self._owners:
            self._owners.cancel()
        await asyncio.gather(*self._chores)

    def _take(self, key: str) -> _Entry | None:
        entry = self._by_key.get(key)
        if entry and entry.connection.is_open:
            entry.users += 1
            return entry
        return None

    def _give_back(self, entry: _Entry) -> None:
        entry.users, entry.used_at = entry.users - 1, time.monotonic()
        if not entry.users and self._by_key.get(entry.key) is not entry:
            entry.connection.close()

    async def _in_turn(self, invocation: Invocation, shared: str, conversation: Conversation) -> _Entry:
        """Calls that need the same connection wait for one attempt to open it, and share its failure too."""
        is_shared = _is_a_shared_program(invocation.endpoint)
        turn_key = conversation.key
        if is_shared:
            turn_key = shared
        turn = self._turns.setdefault(turn_key, _Turn())
        arrived = time.monotonic()
        async with turn.lock:
            # Another process may have begun a new session since our connection was last used.
            if is_shared:
                stored = None
            else:
                stored = await sync_to_async(sessions.current)(conversation)
            own = self._by_key.get(conversation.key)
            if own and own.session != stored:
                self._retire(own)
            if stored:
                entry = self._take(conversation.key)
            else:
                entry = self._take(shared)
            if entry:
                return entry
            if turn.failed_at > arrived:
                raise SourceUnavailable(turn.failure)
            try:
                entry = await self._open(invocation, conversation, stored)
            except (Unauthorized, StateLost):  # Each call renews its own token, and is told of the loss by itself.
                raise
            except SourceUnavailable as error:
                turn.failure, turn.failed_at = str(error), time.monotonic()
                raise
            entry.key = shared
            if entry.session:
                entry.key = conversation.key
            if invocation.endpoint.is_personal:
                entry.user_id = conversation.user_id
            other = self._by_key.get(entry.key)
            if not (other and other.connection.is_open):  # Otherwise this one serves one call.
                self._by_key[entry.key] = entry
            if self._owners is None or self._owners.done():
                self._owners = asyncio.create_task(self._watch_owners(), context=contextvars.Context())
            return entry

    async def _open(self, invocation: Invocation, conversation: Conversation, stored: Session | None) -> _Entry:
        endpoint = invocation.endpoint
        while True:
            if stored and not stored.can_be_resumed:  # Its connection has closed, or is another process's.
                raise await sync_to_async(sessions.lose)(conversation, stored)
            await self._make_room(endpoint)
            entry = self._watched(_Entry(ServerConnection(endpoint, invocation.secret), stored))
            try:
                await entry.connection.open(resume=stored)
                if stored or not entry.connection.is_stateful:
                    return entry
                entry.session = entry.connection.session or Session(uuid.uuid4().hex)
                stored = await sync_to_async(sessions.keep)(conversation, entry.session)
                if stored == entry.session:
                    return entry
            except BaseException:
                entry.connection.close()
                raise
            entry.connection.close()

    async def _make_room(self, endpoint: Endpoint) -> None:
        limit = MAX_CONNECTIONS
        if endpoint.server:
            limit = MAX_PROGRAMS
        alive = self._alive.setdefault(endpoint.source, set())
        deadline = time.monotonic() + WAIT_FOR_ROOM_SECONDS
        closing = None
        while len(alive) >= limit:
            if time.monotonic() > deadline:
                raise SourceUnavailable(
                    f"The source {endpoint.source} is busy in {limit} conversations. Try again soon."
                )
            if closing not in alive:
                idle = (each for each in alive if not each.users and each.connection.is_open)
                closing = min(idle, key=lambda each: each.used_at, default=None)
                if closing:
                    closing.connection.close()
            await asyncio.sleep(0.02)

    def _watched(self, entry: _Entry) -> _Entry:
        self._alive[entry.connection.endpoint.source].add(entry)
        self._start(self._reap(entry))
        return entry

    def _start(self, work: Coroutine[None, None, None]) -> None:
        chore = asyncio.create_task(work, context=contextvars.Context())
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def _drop_if_stuck(self, entry: _Entry) -> None:
        """A program that does one thing at a time may never finish the call, and would hold up all that follow."""
        if not await entry.connection.probe(seconds=RECOVERY_SECONDS):
            self._drop(entry)
        self._give_back(entry)

    async def _reap(self, entry: _Entry) -> None:
        connection = entry.connection
        while connection.is_open:
            await connection.until_closing(seconds=IDLE_SECONDS / 10)
            if connection.is_stateful and not connection.session:
                limit = IDLE_SECONDS_WITH_STATE
            else:
                limit = IDLE_SECONDS
            if not entry.users and time.monotonic() - entry.used_at > limit:
                connection.close()
        self._drop(entry)
        await connection.closed()
        self._alive[connection.endpoint.source].discard(entry)

    async def _watch_owners(self) -> None:
        """Ends what was an erased person's, or held a deleted source's state. Any process may have deleted them."""
        while self._by_key:
            await asyncio.sleep(OWNERS_SECONDS)
            stateful = {key: each for key, each in self._by_key.items() if each.session}
            personal = [each for each in self._by_key.values() if each.user_id is not None]
            if not (stateful or personal):
                continue
            try:
                keys, users = await sync_to_async(sessions.still_there)(stateful, {each.user_id for each in personal})
            except DatabaseError:
                continue
            ownerless = [each for key, each in stateful.items() if key not in keys]
            ownerless += [each for each in personal if each.user_id not in users]
            for entry in ownerless:
                self._retire(entry)

    def _retire(self, entry: _Entry) -> None:
        self._drop(entry)
        if not entry.users:
            entry.connection.close()

    def _drop(self, entry: _Entry) -> None:
        """No further call gets it. The last one that has it closes it."""
        if self._by_key.get(entry.key) is entry:
            del self._by_key[entry.key]


@dataclass(eq=False)
class _Turn:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    failure: str = ""
    failed_at: float = 0


def _keys(invocation: Invocation) -> tuple[str, Conversation]:
    """The key of the connection for all who have this credential, and the conversation, which may get its own."""
    endpoint, context = invocation.endpoint, invocation.context
    user_id = None
    user = ""
    if context.user:
        user_id = context.user.pk
        user = str(user_id)
    # A token is renewed from time to time, and its session goes on. A program gets its secrets only when it starts.
    if endpoint.server:
        credential = _keyed("\n".join(endpoint.spellings(invocation.secret)))
    elif context.oauth is None:
        credential = _keyed(invocation.secret or "")
    else:
        credential = None
    holder = ("", credential)
    if endpoint.is_personal:
        holder = (user, credential)
    shared = digest(str(dataclasses.replace(endpoint, origins=frozenset())), holder)
    return shared, Conversation(
        key=digest(shared, user, context.conversation),
        id=digest(endpoint.source, context.agent, user, context.conversation),
        source=endpoint.source,
        user_id=user_id,
        call_id=context.call_id,
    )


def _is_a_shared_program(endpoint: Endpoint) -> bool:
    try:
        return bool(endpoint.server) and programs.allowed()[endpoint.server].shared
    except (KeyError, ImproperlyConfigured):  # Opening the connection will report that.
        return False


def _keyed(secret: str) -> str:
    return secret and salted_hmac("tools_app.sources", secret, algorithm="sha256").hexdigest()


current = per_process(_Pool)
