"""One turn of a stored conversation: the loop, with a reply that is stored as it grows.

The model's tool calls are stored, each with an idempotency key, before any of them is submitted. So a process that
takes over after a crash submits the same keys, and gets the same calls.
"""

import asyncio
import contextlib
import dataclasses
import logging
import uuid
from datetime import datetime

from tools_app.chat import conversations, turns
from tools_app.chat.clients import answers, showing
from tools_app.chat.content import ToolCall
from tools_app.chat.conversations import State
from tools_app.chat.cut_calls import CutCalls
from tools_app.chat.loop import Loop
from tools_app.chat.model import attachments, shortening
from tools_app.chat.model.assistant import Assistant, TurnFailed
from tools_app.chat.saving import Lost, Saver
from tools_app.chat.window import Window
from tools_app.definition.errors import Refusal, Unavailable
from tools_app.models import ApplicationUser, Call, Conversation, Message
from tools_app.people import standing
from tools_app.runtime import database, shutdown

logger = logging.getLogger(__name__)

SAVE_SECONDS = 0.25  # While the model speaks, the reply is stored this often, for readers in other processes.


class _HandOver(Exception):
    """This process is stopping, so another must go on."""


async def run(row: Message, feed: turns.Feed, assistant: Assistant | None) -> None:
    """If this fails, the reply stays claimed, and another turn takes over as it would after a crash."""
    try:
        with contextlib.suppress(Lost):
            next_reply = await _run(row, feed, assistant)
            if next_reply:
                turns.start(next_reply)
    except database.UNAVAILABLE as error:
        logger.warning("The turn of %s can't reach the database: %s", row, error)
    except Exception:
        logger.exception("The turn of %s crashed.", row)


async def _run(row: Message, feed: turns.Feed, assistant: Assistant | None) -> Message | None:
    """Returns the conversation's next reply, if this has claimed one."""
    try:
        turn = await turns.while_showing_life(row, lambda: Turn(row, feed, assistant))
    except Refusal as refusal:
        return await _give_up(row, refusal)
    state = await turn.write()
    return await turn.saver.store(state, turn.finish)


class Turn(Loop):
    def __init__(self, row: Message, feed: turns.Feed, assistant: Assistant | None) -> None:
        """Read all that the turn needs. Raises `Refusal` if the user may no longer talk to the agent."""
        if row.interruptions > conversations.MAX_INTERRUPTIONS:
            raise Unavailable("The server stopped several times while it was answering.", code="interrupted")
        conversation = row.conversation
        assistant = assistant or _assistant_for(conversation)
        assistant = dataclasses.replace(assistant, project=conversation.project, items=conversation.context_items)
        self.row = row
        self.feed = feed
        self.window = Window(conversation, row)
        self.saver = Saver(row, self.window)
        super().__init__(assistant, self.window.messages)
        self.is_shortened = self.window.is_shortened
        self.reply.error = None
        self._steps_at_start = [step.id for step in self.reply.steps if step.is_whole]

        if not (self.reply.steps or self.reply.ended_calls) and self._may_have_waiting_calls(conversation):
            answers.pass_over_waiting_calls(conversation, assistant.user)
        self.files = attachments.Reader(self.messages, assistant.user)
        self.cut_calls = CutCalls(conversation.cut_calls, conversation.user_id, in_sight=self.all_tool_calls)
        self.calls |= self.cut_calls.calls

    def _may_have_waiting_calls(self, conversation: Conversation) -> bool:
        has_unseen_calls = self.is_shortened or bool(conversation.cut_calls)
        return has_unseen_calls or any(each.is_behind for each in self.all_tool_calls)

    async def write(self) -> State:
        """Run the loop, saving meanwhile, and return the state in which it leaves the reply. Raises `Lost`."""
        work = asyncio.create_task(self._work())
        try:
            while not work.done():
                await asyncio.wait([work], timeout=SAVE_SECONDS)
                if shutdown.time_is_up():
                    raise _HandOver
                if not work.done():
                    with contextlib.suppress(*database.UNAVAILABLE):
                        await self.saver.keep_up()
            return work.result()
        except _HandOver:
            return State.QUEUED
        except Lost:
            await self.saver.keep_last_words()
            raise
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def _work(self) -> State:
        try:
            _require_staying()
            waiting = await self.run()
        except TurnFailed as failure:
            self.reply.error = {"code": failure.kind, "message": str(failure)}
            return State.FAILED
        except (Lost, _HandOver, *database.UNAVAILABLE):
            raise
        except Exception:
            logger.exception("The turn of %s failed.", self.row)
            self.reply.error = {"code": "server_error", "message": "The turn failed. The server's log says why."}
            return State.FAILED
        if waiting:
            return State.WAITING
        return State.DONE

    def finish(self, conversation: Conversation) -> Message | None:
        self.cut_calls.store(conversation)
        for call_id, call in self.calls.items():
            conversation.awaited[call_id] = call.version
            if call.is_final:
                del conversation.awaited[call_id]
        has_spoken = [step.id for step in self.reply.steps] != self._steps_at_start
        return conversations.end_turn(conversation, self.row, self.reply, has_spoken=has_spoken)

    def changed(self) -> None:
        self.saver.has_changed = True
        self.feed.publish(showing.message(self.row, self.reply, self.assistant.user))

    def check(self, asked: list[ToolCall]) -> None:
        _require_staying()

    async def before_calls(self, asked: list[ToolCall]) -> None:
        for tool_call in asked:
            tool_call.key = f"chat-{uuid.uuid4().hex}"
            if not self.assistant.only_reads(tool_call.name):
                self.cut_calls.hand_over(tool_call)
        await self.saver.store(State.RUNNING, self._store_cut_calls)

    def _store_cut_calls(self, conversation: Conversation) -> None:
        self.cut_calls.store(conversation)
        conversation.save()

    async def submit(self, tool_call: ToolCall, asked_at: datetime) -> Call:
        await self.saver.require_ours()  # The user may have stopped it since the call before.
        try:
            return await super().submit(tool_call, asked_at)
        except Unavailable:
            _require_staying()
            raise

    def keep_to(self, attempt: shortening.Attempt) -> None:
        super().keep_to(attempt)
        self.window.left_out += attempt.first


async def _give_up(row: Message, refusal: Refusal) -> Message | None:
    """End a reply whose turn can't begin. The conversation then waits for nothing, or it would try for each call."""
    window = await database.query(Window, row.conversation, row)
    window.reply.error = {"code": refusal.code, "message": refusal.detail}

    def finish(conversation: Conversation) -> Message | None:
        conversation.awaited = {}
        return conversations.end_turn(conversation, row, window.reply, has_spoken=False)

    return await Saver(row, window).store(State.FAILED, finish)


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
