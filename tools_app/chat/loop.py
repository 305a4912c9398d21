"""The model and its tools take turns, until the model answers or a person is needed."""

import contextlib
import functools
import itertools
from datetime import datetime, timedelta

from django.utils import timezone
from pydantic_ai import messages as ai

from tools_app.agents import tool_search
from tools_app.calls import submit
from tools_app.calls.repeating import repeats
from tools_app.calls.telling import model_output
from tools_app.calls.usage import counting
from tools_app.chat import settling, tool_calls
from tools_app.chat.content import Content, ToolCall
from tools_app.chat.cut_calls import CutCalls
from tools_app.chat.model import attachments, prompting, replies, searching, shortening
from tools_app.chat.model.assistant import Assistant, TurnFailed, shortfall
from tools_app.definition.errors import NotFound, Refusal
from tools_app.models import Call, Message, Status
from tools_app.runtime import database, threads


class Loop:
    """Writes the last of `messages`, from wherever it had got to. A subclass stores it, by the methods at the end."""

    def __init__(self, assistant: Assistant, messages: list[Content]) -> None:
        self.assistant = assistant
        self.messages = messages
        self.reply = messages[-1]
        self.is_shortened = False  # Whether there are earlier messages than these.
        self.files = attachments.Reader()
        self.cut_calls = CutCalls()
        self.calls: dict[str, Call] = {}  # Those that we have had to read, as we last saw them.

    async def run(self) -> Call | None:
        """Returns the call that waits for a person, or None once the model has answered. Raises `TurnFailed`."""
        self.reply.steps = [step for step in self.reply.steps if step.is_whole]
        await self._catch_up()
        while True:
            if self.reply.steps:
                asked = self.reply.steps[-1].tool_calls
                if not asked:
                    return None
                waiting = await self._use_tools(asked)
                if waiting:
                    return waiting
                await self._catch_up()
            await self._ask_the_model()

    @property
    def all_tool_calls(self) -> list[ToolCall]:
        return [each for message in self.messages for each in message.tool_calls]

    async def _catch_up(self) -> None:
        """Find out how the calls stand now that were unfinished when we last looked."""
        behind = [each for each in self.all_tool_calls if each.is_behind]
        if behind:
            user = self.assistant.user
            self.calls |= await database.query(tool_calls.refresh, behind, user and user.pk)
        self.changed()

    async def _use_tools(self, asked: list[ToolCall]) -> Call | None:
        # The calls all date from the reply. The model chose each before it knew how the others went, which matters if
        # one of them finds a source's state lost.
        replied_at = timezone.now()
        for place, tool_call in enumerate(asked):
            if not tool_call.status:
                await self._make(tool_call, replied_at + timedelta(microseconds=place))
                self.changed()
        followed = [each for each in asked if each.call_id in self.calls and (each.is_waiting or not each.is_told)]
        await settling.settle(followed, self.calls, self.changed)
        self.check(asked)
        waiting = [each for each in followed if each.is_waiting]
        if waiting:
            return self.calls[waiting[0].call_id]
        for tool_call in asked:
            tool_call.is_told = True
        return None

    async def _make(self, tool_call: ToolCall, asked_at: datetime) -> None:
        if self.assistant.searches and tool_call.name == tool_search.NAME:
            await threads.on_own_thread(lambda: self._search(tool_call))
            return
        call = self.calls.get(tool_call.call_id) or self._waiting_twin(tool_call)
        try:
            call = call or await self.submit(tool_call, asked_at)
        except Refusal as refusal:
            self.refuse(tool_call, refusal)
            return
        self.calls[str(call.pk)] = call
        now = call.snapshot()
        if now.is_final and now.progress_count:  # Settling shows its progress first, and then its end.
            tool_call.call_id, tool_call.status = str(call.pk), Status.RUNNING
        else:
            tool_calls.observe(tool_call, now)

    def _waiting_twin(self, tool_call: ToolCall) -> Call | None:
        """An identical call that waits for a person. Asking again must not ask them twice."""
        waiting = (call for call in self.calls.values() if call.is_waiting)
        twins = (call for call in waiting if repeats.is_same_request(tool_call.fingerprint, call.fingerprint))
        return next(twins, None)

    def _search(self, tool_call: ToolCall) -> None:
        try:
            offers = tool_search.find(self.assistant.agent, self.assistant.user, tool_call.args)
        except Refusal as refusal:
            self.refuse(tool_call, refusal)
            return
        tool_call.text = searching.answer(filter(self.assistant.can_take, offers))
        tool_call.status = Status.SUCCEEDED

    async def _ask_the_model(self) -> None:
        limit = self.assistant.agent.step_limit
        if self._steps_since_the_user_spoke() >= limit:
            raise TurnFailed("step_limit", f"The agent stopped at its limit of {limit} steps, with no answer.")
        builder = replies.StepBuilder()
        response = await self._response(builder)
        self.reply.input_tokens += response.usage.input_tokens
        self.reply.output_tokens += response.usage.output_tokens
        await database.query(counting.count_tokens, self.assistant.agent.pk, response.usage)
        failure = shortfall(response)
        if failure:
            raise failure

        step, taken_ids = builder.step, [each.id for each in self.all_tool_calls]
        read_parts = functools.partial(replies.whole_parts, response, self.assistant, taken_ids)
        if response.tool_calls:
            step.parts = await threads.on_own_thread(read_parts)
        else:
            step.parts = read_parts()
        step.speaker, step.is_whole = replies.speaker_of(response), True
        self._show(builder)
        if step.tool_calls:
            await self.before_calls(step.tool_calls)

    async def _response(self, builder: replies.StepBuilder) -> ai.ModelResponse:
        """If the provider refuses the request, ask again with less."""
        failure = None
        for attempt in shortening.attempts(self.messages):
            if failure and (builder.step.parts or not attempt.may_mend(failure.kind)):
                break
            history = self._history(attempt)
            try:
                async with contextlib.aclosing(self.assistant.reply(history)) as events:
                    async for event in events:
                        if builder.hear(event):
                            self._show(builder)
            except TurnFailed as error:
                failure = error
                continue
            self.keep_to(attempt)
            assert isinstance(history[-1], ai.ModelResponse)
            return history[-1]
        assert failure is not None
        raise failure

    def _history(self, attempt: shortening.Attempt) -> list[ai.ModelMessage]:
        is_shortened = self.is_shortened or attempt.first > 0
        messages = self.messages[attempt.first :]
        aliases = self.assistant.aliases
        history = prompting.history(
            messages, self.files, refused=attempt.refused, is_shortened=is_shortened, aliases=aliases
        )
        note = self.cut_calls.note(aliases)
        if note:
            prompting.add_note(history, note)
        return history

    def _show(self, builder: replies.StepBuilder) -> None:
        if not self.reply.steps or self.reply.steps[-1] is not builder.step:
            self.reply.steps.append(builder.step)
        self.changed()

    def _steps_since_the_user_spoke(self) -> int:
        """Steps before a wait count too, so a conversation can't go on by itself for ever."""
        since = itertools.takewhile(lambda each: each.role != Message.Role.USER, reversed(self.messages))
        return sum(len(each.steps) for each in since)

    def changed(self) -> None:
        """The reply has changed."""

    def check(self, asked: list[ToolCall]) -> None:
        """These have settled. Raise to end the loop."""

    async def before_calls(self, asked: list[ToolCall]) -> None:
        """The model has asked for these, and none of them is submitted yet."""

    async def submit(self, tool_call: ToolCall, asked_at: datetime) -> Call:
        return await submit.asubmit(self.assistant.order(tool_call, asked_at))

    def refuse(self, tool_call: ToolCall, refusal: Refusal) -> None:
        text = refusal.model_output
        if isinstance(refusal, NotFound) and self.assistant.searches:
            text += f" Find your tools with {tool_search.NAME}."
        elif isinstance(refusal, NotFound):
            text += f" Your tools are: {', '.join(list(self.assistant.offers)[:100]) or 'none'}."
        tool_call.text = model_output.cut(text, tool_calls.BUDGET_CHARS)
        tool_call.status = Status.FAILED

    def keep_to(self, attempt: shortening.Attempt) -> None:
        """The model has taken this attempt, so later requests leave out the same."""
        for attachment in attempt.refused:
            attachment.is_refused = True
        self.reply.notices.extend(notice for notice in attempt.notices if notice not in self.reply.notices)
        self.messages = self.messages[attempt.first :]
        self.is_shortened = self.is_shortened or attempt.first > 0
