"""The connections of this process, and who may share one.

A server that keeps no state gets a connection for each credential. One that keeps state gets one for each user's
conversation. If that is a session of Streamable HTTP, it is only a row, and nothing of it is kept here.
"""

import contextlib
import copy
import dataclasses
import threading
import time
import uuid
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.crypto import salted_hmac

from tools_app.definition.errors import ToolError
from tools_app.models.source import digest
from tools_app.runtime import threads
from tools_app.runtime.process import per_process
from tools_app.sources import programs
from tools_app.sources.base import Endpoint, Invocation, NeedsScopes, SourceUnavailable, StateLost, Unauthorized
from tools_app.sources.mcp import opening, sessions
from tools_app.sources.mcp.channel import Channel
from tools_app.sources.mcp.connection import Connection, ConnectionEnded
from tools_app.sources.mcp.messages import Caller
from tools_app.sources.mcp.sessions import Conversation, Session
from tools_app.sources.mcp.streamable import Streamable

MAX_PROGRAMS = 16  # These two hold for one source. One user may have half of them.
MAX_STREAMS = 128
MAX_CHANNELS = 256  # Programs and streams together, of all sources.
WAIT_FOR_ROOM_SECONDS = 30
IDLE_SECONDS = 300
IDLE_SECONDS_WITH_STATE = 1800
OWNERS_SECONDS = 5  # How often we ask whether the connections' users and sessions still exist.


class Busy(ToolError):
    """One of our own limits was reached, which says nothing about the source's health."""

    code = SourceUnavailable.code


@dataclass(eq=False)
class _Entry:
    connection: Connection
    user_id: Any  # Whose conversation or credential it has. None if it serves everybody.
    session: Session | None = None  # None if the server keeps no state.
    key: str = ""
    calls: int = 1
    used_at: float = field(default_factory=time.monotonic)

    @property
    def is_usable(self) -> bool:
        return self.connection.is_open and not (isinstance(self.connection, Channel) and self.connection.is_stuck)

    @property
    def is_a_row(self) -> bool:
        return self.session is not None and self.session.can_be_resumed


@dataclass(eq=False)
class _Turn:
    lock: threading.Lock = field(default_factory=threading.Lock)
    failure: SourceUnavailable | None = None
    failed_at: float = 0


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._by_key: dict[str, _Entry] = {}
        self._channels: dict[Channel, _Entry] = {}  # It includes those that are opening or closing.
        self._turns: weakref.WeakValueDictionary[str, _Turn] = weakref.WeakValueDictionary()
        self._owners_checked_at = time.monotonic()
        threads.repeat("mcp-pool", self._tidy, lambda: 1)

    @contextlib.contextmanager
    def lend(self, invocation: Invocation, caller: Caller) -> Iterator[Connection]:
        """Raises `StateLost` if the conversation's earlier calls ran in a session that this one can't join."""
        shared = _shared_key(invocation)
        entry = self._take(shared) or self._in_turn(shared, _conversation(invocation, shared), caller)
        try:
            yield entry.connection
        except ConnectionEnded:
            self._retire(entry)
            if entry.session:
                raise sessions.lose(_conversation(invocation, shared), entry.session) from None
            raise
        finally:
            self._give_back(entry)

    def close_all(self) -> None:
        """Close every connection, and return when their programs have ended."""
        with self._lock:
            entries = [*self._by_key.values(), *self._channels.values()]
            channels = list(self._channels)
            self._by_key.clear()
        for entry in entries:
            entry.connection.close()
        for channel in channels:
            channel.ended.wait()

    def _take(self, key: str) -> _Entry | None:
        with self._lock:
            entry = self._by_key.get(key)
            if entry and entry.is_usable:
                entry.calls += 1
                return entry
        return None

    def _give_back(self, entry: _Entry) -> None:
        with self._lock:
            entry.calls -= 1
            entry.used_at = time.monotonic()
            if self._by_key.get(entry.key) is not entry:
                self._retire(entry)

    def _retire(self, entry: _Entry) -> None:
        """No further call gets it. The last one that has it closes it."""
        with self._lock:
            if self._by_key.get(entry.key) is entry:
                del self._by_key[entry.key]
            if not entry.calls and not entry.is_a_row:
                entry.connection.close()

    def _in_turn(self, shared: str, conversation: Conversation, caller: Caller) -> _Entry:
        """Calls that need the same connection wait for one attempt to open it, and share its failure too."""
        is_shared = _keeps_no_state(caller.endpoint)
        turn_key = conversation.key
        if is_shared:
            turn_key = shared
        with self._lock:
            turn = self._turns.setdefault(turn_key, _Turn())
        arrived, waiting = time.monotonic(), caller.exchange()
        while not turn.lock.acquire(timeout=waiting.seconds_to_poll()):
            pass
        try:
            entry = None
            if not is_shared:
                entry = self._with_state(conversation, sessions.current(conversation), caller)
            entry = entry or self._take(shared)
            if entry:
                return entry
            if turn.failure and turn.failed_at > arrived:
                raise copy.copy(turn.failure)
            return self._open(shared, conversation, caller, is_shared=is_shared)
        except (Unauthorized, NeedsScopes, StateLost):  # Each call must learn of these by itself.
            raise
        except SourceUnavailable as error:
            if turn.failed_at <= arrived and not caller.is_cancelled():
                turn.failure, turn.failed_at = copy.copy(error), time.monotonic()
            raise
        finally:
            turn.lock.release()

    def _with_state(self, conversation: Conversation, stored: Session | None, caller: Caller) -> _Entry | None:
        """The connection that has the stored session. Another process may have begun that since ours was last used."""
        own = self._by_key.get(conversation.key)
        if own and own.session != stored:
            self._retire(own)
        if stored is None:
            return None
        if stored.can_be_resumed:
            return _Entry(Streamable(caller.endpoint, caller.secret, stored), conversation.user_id, stored)
        entry = self._take(conversation.key)
        if entry is None:  # Its connection has closed, or is another process's.
            raise sessions.lose(conversation, stored)
        return entry

    def _open(self, shared: str, conversation: Conversation, caller: Caller, *, is_shared: bool) -> _Entry:
        holder = None
        if caller.endpoint.is_personal:
            holder = conversation.user_id
        user_id = conversation.user_id
        if is_shared:
            user_id = holder
        connection = opening.connect(caller, lambda channel: self._admit(channel, user_id, caller))
        entry = _Entry(connection, holder, key=shared)
        session: Session | None = Session(uuid.uuid4().hex)
        if isinstance(connection, Streamable):
            session = connection.session
        elif isinstance(connection, Channel):
            entry = self._channels.get(connection, entry)

        entry.key = shared
        if session and not is_shared:
            stored = None
            try:
                stored = sessions.keep(conversation, session)
            finally:
                if stored != session:
                    self._give_back(entry)
            if stored != session:  # Another process was first.
                theirs = self._with_state(conversation, stored, caller)
                assert theirs
                return theirs
            entry.key, entry.session = conversation.key, session
        with self._lock:
            other = self._by_key.get(entry.key)
            if other and not other.is_usable:
                self._retire(other)
            if not entry.is_a_row:
                self._by_key.setdefault(entry.key, entry)  # If another is there, this one serves one call.
        return entry

    def _admit(self, channel: Channel, user_id: Any, caller: Caller) -> None:
        """Count the channel, once there is room for it. An idle one is closed to make room."""
        waiting, deadline = caller.exchange(), time.monotonic() + WAIT_FOR_ROOM_SECONDS
        closing = None
        while True:
            with self._lock:
                self._forget_ended()
                rivals = self._rivals(channel.endpoint, user_id)
                if not rivals:
                    self._channels[channel] = _Entry(channel, user_id)
                    return
                if closing not in rivals:
                    closing = _most_dispensable(rivals)
                    if closing:
                        self._retire(closing)
            if time.monotonic() > deadline:
                source = channel.endpoint.source
                raise Busy(f"The source {source} is busy in {len(rivals)} conversations. Try again soon.")
            time.sleep(min(0.02, waiting.seconds_left()))

    def _rivals(self, endpoint: Endpoint, user_id: Any) -> list[_Entry]:
        """The channels of which one must end before the user may open another. It is empty if there is room."""
        limit = MAX_STREAMS
        if endpoint.server:
            limit = MAX_PROGRAMS
        everyones = list(self._channels.values())
        sources = [each for each in everyones if each.connection.endpoint.source == endpoint.source]
        own = [each for each in sources if user_id is not None and each.user_id == user_id]
        for entries, most in (own, limit // 2), (sources, limit), (everyones, MAX_CHANNELS):
            if len(entries) >= most:
                return entries
        return []

    def _forget_ended(self) -> None:
        self._channels = {channel: entry for channel, entry in self._channels.items() if not channel.ended.is_set()}

    def _tidy(self) -> None:
        now = time.monotonic()
        with self._lock:
            self._forget_ended()
            for entry in list(self._by_key.values()):
                limit = IDLE_SECONDS
                if entry.session:
                    limit = IDLE_SECONDS_WITH_STATE
                if not entry.is_usable or (not entry.calls and now - entry.used_at > limit):
                    self._retire(entry)
            owned = [each for each in self._by_key.values() if each.session or each.user_id is not None]
        if owned and now - self._owners_checked_at > OWNERS_SECONDS:
            self._owners_checked_at = now
            self._end_the_ownerless(owned)

    def _end_the_ownerless(self, entries: list[_Entry]) -> None:
        """Ends what was an erased person's, or held a deleted source's state. Any process may have deleted them."""
        stateful = [each for each in entries if each.session]
        personal = [each for each in entries if each.connection.endpoint.is_personal]
        keys, users = sessions.still_there([each.key for each in stateful], {each.user_id for each in personal})
        ownerless = [each for each in stateful if each.key not in keys]
        ownerless += [each for each in personal if each.user_id not in users]
        for entry in ownerless:
            self._retire(entry)


def _most_dispensable(entries: list[_Entry]) -> _Entry | None:
    """Of the user who has the most, the one that has been idle longest."""
    held = Counter(each.user_id for each in entries)
    idle = [each for each in entries if not each.calls and each.connection.is_open]
    return min(idle, key=lambda each: (-held[each.user_id], each.used_at), default=None)


def _shared_key(invocation: Invocation) -> str:
    """The key of the connection for all who have this credential and these headers."""
    endpoint, context = invocation.endpoint, invocation.context
    # A token is renewed from time to time, and its session goes on. A program gets its secrets only when it starts.
    if endpoint.server:
        credential = _keyed("\n".join(endpoint.spellings(invocation.secret)))
    elif context.oauth is None:
        credential = _keyed(invocation.secret or "")
    else:
        credential = None
    user = ""
    if (endpoint.is_personal or endpoint.own_headers.from_user) and context.user:
        user = str(context.user.pk)
    key = digest(str(dataclasses.replace(endpoint, origins=frozenset())), (user, credential))
    if endpoint.own_headers.values:
        key = digest(key, _keyed(repr(sorted(endpoint.own_headers.values))))
    if endpoint.shared:
        return f"shared {key}"
    return key


def _conversation(invocation: Invocation, shared: str) -> Conversation:
    source, context = invocation.endpoint.source, invocation.context
    user_id = None
    user = ""
    if context.user:
        user_id = context.user.pk
        user = str(user_id)
    return Conversation(
        key=digest(shared, user, context.conversation),
        id=digest(source, context.agent, user, context.conversation),
        source=source,
        user_id=user_id,
        call_id=context.call_id,
    )


def _keeps_no_state(endpoint: Endpoint) -> bool:
    if not endpoint.server:
        return endpoint.shared
    try:
        return programs.allowed()[endpoint.server].shared
    except (KeyError, ImproperlyConfigured):  # Opening the connection will report that.
        return False


def _keyed(secret: str) -> str:
    return secret and salted_hmac("tools_app.sources", secret, algorithm="sha256").hexdigest()


current = per_process(_Pool)
