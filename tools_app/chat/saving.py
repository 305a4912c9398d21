"""Stores a reply while its turn writes it. Each write applies only if the reply is still that turn's."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import QuerySet

from tools_app.calls import timing
from tools_app.chat import content, conversations
from tools_app.chat.conversations import State
from tools_app.chat.window import Window
from tools_app.models import Conversation, Message
from tools_app.runtime import database, threads

T = TypeVar("T")


class Lost(Exception):
    """The reply is no longer ours. It was stopped or cut, or another process has taken it over."""


class Saver:
    def __init__(self, row: Message, window: Window) -> None:
        self.row = row
        self.window = window
        self.has_changed = False
        self._beat_at = time.monotonic()
        self._writing = asyncio.Lock()

    async def keep_up(self) -> None:
        """Store the reply if it has changed, and show life if that is due. Raises `Lost`."""
        async with self._writing:
            if self.has_changed:
                self.has_changed = False
                is_ours = bool(await database.query(self._ours().update, **self._columns()))
            else:
                is_ours = await database.query(self._ours().exists)
        if not is_ours:
            raise Lost
        if time.monotonic() - self._beat_at > timing.heartbeat().total_seconds():
            await database.query(conversations.show_life, self.row.conversation_id)
            self._beat_at = time.monotonic()

    async def require_ours(self) -> None:
        if not await database.query(self._ours().exists):
            raise Lost

    async def store(self, state: State, also: Callable[[Conversation], T]) -> T:
        """Store the reply with this state, and do `also` to the conversation in the same transaction. Raises `Lost`."""
        async with self._writing:
            return await threads.on_own_thread(lambda: self._store(state, also))

    async def keep_last_words(self) -> None:
        """A reply that was stopped keeps what its user has seen, which may be more than had been stored."""
        await database.query(self._ours(State.STOPPED).update, **self._columns())

    def _store(self, state: State, also: Callable[[Conversation], T]) -> T:
        try:
            with conversations.locked(self.row.conversation_id) as conversation:
                if not self._ours().update(state=state, **self._columns()):
                    raise Lost
                self.row.state = state
                self.window.store(conversation)
                return also(conversation)
        except conversations.Gone:
            raise Lost from None

    def _ours(self, state: State = State.RUNNING) -> QuerySet[Message]:
        return Message.objects.filter(pk=self.row.pk, attempt=self.row.attempt, state=state)

    def _columns(self) -> dict[str, Any]:
        return content.as_columns(self.window.reply, self.window.mask)
