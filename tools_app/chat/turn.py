"""One turn of a stored conversation: the loop, with a reply that is stored as it grows.

The model's tool calls are stored, each with an idempotency key, before any of them is submitted. So a process that
takes over after a crash submits the same keys, and gets the same calls.
"""

import asyncio
import contextlib
import dataclasses
import logging
import time
import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from tools_app.calls import timing
from tools_app.chat import answers, attachments, content, conversations, showing, turns, window
from tools_app.chat.assistant import Assistant, TurnFailed
from tools_app.chat.content import ToolCall
from tools_app.chat.conversations import State
from tools_app.chat.cut_calls import CutCalls
from tools_app.chat.loop import Loop
from tools_app.definition.errors import Refusal, Unavailable
from tools_app.models import ApplicationUser, Call, Conversation, Message
from tools_app.people import standing
from tools_app.runtime import database, shutdown, threads

logger = logging.getLogger(__name__)

SAVE_SECONDS = 0.25  # While the model speaks, the reply is stored this often, for readers in other processes.


class _Lost(Exception):
    """The reply is no longer ours. It was stopped or cut, or another process has taken it over."""


class _HandOver(Exception):
    """This process is stopping, so another must go on."""


async def run(conversation: Conversation, row: Message, feed: turns.Feed, assistant: Assistant | None) -> None:
    """If the database is away for long, this gives up, and another turn takes over as it would after a crash."""
    try:
        try:
            turn = await threads.on_own_thread(lambda: Turn(conversation, row, feed, assistant))
        except Refusal as refusal:
            await database.query(_give_up, conversation, row, refusal)
            return
        await turn.run_to_its_end()
    except database.UNAVAILABLE as error:
        logger.warning("The turn of %s can't reach the database: %s", conversation, error)
    except Exception:
        logger.exception("The turn of %s crashed.", conversation)


class Turn(Loop):
    def __init__(self, conversation: Conversation, row: Message, feed: turns.Feed, assistant: Assistant | None) -> None:
        """Read all that the turn needs. Raises `Refusal` if the user may no longer talk to the agent."""
        if row.interruptions > conversations.MAX_INTERRUPTIONS:
            raise Unavailable("The server stopped several times while it was answering.", code="interrupted")
        assistant = assistant or _assistant_for(conversation)
        assistant = dataclasses.replace(assistant, project=conversation.project, items=conversation.context_items)
        self.window = window.Window(conversation, row)
        super().__init__(assistant, self.window.messages)
        self.conversation, self.row, self.feed = conversation, row, feed
        self.is_shortened = self.window.is_shortened
        self.reply.error = None
        if not (self.reply.steps or self.reply.ended_calls):
            answers.pass_over_waiting_calls(conversation, assistant.user)
        self.files = attachments.Reader(self.messages, assistant.user)
        self.cut_calls = CutCalls(conversation.cut_calls, conversation.user_id)
        self.calls |= self.cut_calls.calls
        assistant.look_up(each.name for each in self.cut_calls.made)
        self._steps_at_start = [step.id for step in self.reply.steps if step.is_whole]
        self._is_saved = True
        self._saving = asyncio.Lock()

    async def run_to_its_end(self) -> None:
        work = asyncio.create_task(self._work())
        try:
            await self._save_meanwhile(work)
            state = await work
        except _Lost:
            await _cancel(work)
            await database.query(self._keep_last_words, self._columns())
            return
        except _HandOver:
            state = State.QUEUED
        finally:
            await _cancel(work)
        async with self._saving:
            with contextlib.suppress(_Lost):
                await threads.on_own_thread(lambda: self._finish(state))

    async def _work(self) -> State:
        try:
            _require_staying()
            waiting = await self.run()
        except TurnFailed as failure:
            self.reply.error = {"code": failure.kind, "message": str(failure)}
            return State.FAILED
        except (_Lost, _HandOver, *database.UNAVAILABLE):
            raise
        except Exception:
            logger.exception("The turn of %s failed.", self.conversation)
            self.reply.error = {"code": "server_error", "message": "The turn failed. The server's log says why."}
            return State.FAILED
        if waiting:
            return State.WAITING
        return State.DONE

    async def _save_meanwhile(self, work: asyncio.Task[State]) -> None:
        """Store what has changed, show life, and notice if the reply is no longer ours."""
        beat_at = time.monotonic()
        while not (await asyncio.wait([work], timeout=SAVE_SECONDS))[0]:
            if shutdown.time_is_up():
                raise _HandOver
            with contextlib.suppress(*database.UNAVAILABLE):
                await self._save_if_changed()
                if time.monotonic() - beat_at > timing.heartbeat().total_seconds():
                    await database.query(self._show_life)
                    beat_at = time.monotonic()

    async def _save_if_changed(self) -> None:
        async with self._saving:
            if self._is_saved:
                is_ours = await database.query(self._ours().exists)
            else:
                columns, self._is_saved = self._columns(), True
                is_ours = bool(await database.query(self._ours().update, **columns))
        if not is_ours:
            raise _Lost

    def _ours(self, state: State = State.RUNNING) -> QuerySet[Message]:
        return Message.objects.filter(pk=self.row.pk, attempt=self.row.attempt, state=state)

    def _columns(self) -> dict[str, Any]:
        return content.as_columns(self.reply, self.window.mask)

    def _show_life(self) -> None:
        running = Conversation.objects.filter(pk=self.conversation.pk, status=Conversation.Status.RUNNING)
        running.update(due_at=timezone.now() + timing.heartbeat_timeout())

    def _keep_last_words(self, columns: dict[str, Any]) -> None:
        self._ours(State.STOPPED).update(**columns)

    @contextlib.contextmanager
    def _storing(self, state: State) -> Iterator[Conversation]:
        """Store the reply, and all else that the turn has changed, in one transaction."""
        try:
            with conversations.locked(self.conversation.pk) as conversation:
                if not self._ours().update(state=state, **self._columns()):
                    raise _Lost
                self.window.store(conversation, first=self.messages[0])
                conversation.cut_calls = self.cut_calls.entries
                yield conversation
        except conversations.Gone:
            raise _Lost from None

    def _finish(self, state: State) -> None:
        with self._storing(state) as conversation:
            self.row.state = state
            conversation.updated_at = timezone.now()
            conversation.awaited |= {call_id: call.version for call_id, call in self.calls.items()}
            for call_id in [call_id for call_id, call in self.calls.items() if call.is_final]:
                del conversation.awaited[call_id]
            next_reply = _go_on(conversation, self.row)
            has_spoken = [step.id for step in self.reply.steps] != self._steps_at_start or state == State.FAILED
            if self.row.is_unprompted and has_spoken and state != State.QUEUED:
                made = [each.call_id for each in self.reply.tool_calls if each.call_id]
                conversations.announce(conversation, self.row, [*made, *self.reply.ended_calls])
        if next_reply:
            turns.start(conversation, next_reply)

    def changed(self) -> None:
        self._is_saved = False
        self.feed.publish(showing.message(self.row, self.reply, self.assistant.user))

    def check(self, asked: list[ToolCall]) -> None:
        _require_staying()

    async def before_calls(self, asked: list[ToolCall]) -> None:
        for tool_call in asked:
            tool_call.key = f"chat-{uuid.uuid4().hex}"
            offer = self.assistant.offer_of(tool_call.name)
            if not (offer and offer.tool.only_reads):
                self.cut_calls.hand_over(tool_call)

        def store() -> None:
            with self._storing(State.RUNNING) as conversation:
                conversation.save()

        async with self._saving:
            await threads.on_own_thread(store)

    async def submit(self, tool_call: ToolCall, asked_at: datetime) -> Call:
        try:
            return await super().submit(tool_call, asked_at)
        except Unavailable:
            _require_staying()
            raise


def _go_on(conversation: Conversation, ended: Message) -> Message | None:
    """Claim the next reply, or leave it to another process if this one is stopping."""
    if shutdown.has_begun():
        conversation.due_at = timezone.now()
        if not conversation.messages.filter(state=State.QUEUED).exists():
            conversation.status = Conversation.Status.WAITING
        conversation.save()
        return None
    is_prompted = conversation.messages.filter(number__gt=ended.number).exists()
    is_its_own = ended.state == State.WAITING and not ended.is_unprompted  # Its client is still reading.
    return conversations.advance(conversation, is_unprompted=not (is_prompted or is_its_own))


def _give_up(conversation: Conversation, row: Message, refusal: Refusal) -> None:
    """End a reply whose turn can't begin. The conversation then waits for nothing, or it would try for each call."""
    reply = content.of(row)
    reply.error = {"code": refusal.code, "message": refusal.detail}
    columns = content.as_columns(reply, window.Window(conversation, row).mask)
    with contextlib.suppress(conversations.Gone), conversations.locked(conversation.pk) as conversation:
        ours = Message.objects.filter(pk=row.pk, attempt=row.attempt, state=State.RUNNING)
        if not ours.update(state=State.FAILED, interruptions=0, **columns):
            return
        row.state, conversation.awaited = State.FAILED, {}
        next_reply = _go_on(conversation, row)
        if row.is_unprompted:
            made = [each.call_id for each in reply.tool_calls if each.call_id]
            conversations.announce(conversation, row, [*made, *reply.ended_calls])
        if next_reply:
            database.after_commit(lambda: turns.start(conversation, next_reply))


def _assistant_for(conversation: Conversation) -> Assistant:
    """No token comes with a turn that goes on by itself, so the user's standing is checked as it is for a call."""
    user = standing.read_again(conversation.user)
    standing.require(user)
    standing.require_application(user)
    owner = ApplicationUser.of(user)
    if owner and conversation.is_confined:
        owner.only_agent = conversation.agent_id
    return Assistant.of(user, conversation.agent_id, conversation.key)


def _require_staying() -> None:
    if shutdown.has_begun():
        raise _HandOver


async def _cancel(task: asyncio.Task[State]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
