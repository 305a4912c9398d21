"""One request to the chat route: the model and its tools take turns until it answers, or a person is needed."""

import contextlib
import dataclasses
import functools
import secrets
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any

import anyio
from pydantic_ai import messages as ai
from pydantic_ai.ui.vercel_ai import response_types as ui

from tools_app.calls.checking import rate_limit
from tools_app.calls.repeating.listeners import Listener
from tools_app.calls.telling import model_output, representation
from tools_app.chat import answers, attachments, history
from tools_app.chat.assistant import Assistant, TurnFailed, shortfall
from tools_app.chat.history import NESTED, Message, Part
from tools_app.chat.tool_calls import BUDGET_CHARS, ToolCall, showable
from tools_app.definition import plain_json
from tools_app.definition.config import page_url
from tools_app.files import store
from tools_app.models import Call, Status
from tools_app.people.tokens import Caller
from tools_app.runtime import database, threads

Events = AsyncGenerator[Any, None]  # These are pydantic-ai's events, mixed with chunks that are ready to send.


@dataclass
class Turn:
    assistant: Assistant
    caller: Caller
    messages: list[Message]
    listener: Listener
    _resumed: list[tuple[Part, ToolCall]] = field(default_factory=list)
    _known: dict[str, ToolCall] = field(default_factory=dict)

    @classmethod
    def begin(
        cls,
        caller: Caller,
        agent_id: str,
        messages: list[Message],
        *,
        conversation: str,
        project: str | None,
        items: list[str] | None,
    ) -> "Turn":
        """Check the request and apply the user's answers, on the request's thread. A `Refusal` has changed nothing."""
        rate_limit.count(caller.user.pk)  # A turn costs money even if it calls no tool, so it counts like a call.
        listener = Listener()
        assistant = Assistant.of(caller.user, agent_id, conversation)
        assistant = dataclasses.replace(assistant, project=project, items=items, listener=listener)
        assistant.look_up(part.tool for message in messages for part in message.parts if part.tool)
        attachments.store_all(messages, assistant)
        turn = cls(assistant, caller, messages, listener)
        turn._apply_answers()
        return turn

    def _apply_answers(self) -> None:
        history.for_model(self.messages)
        last = self.messages[-1]
        if last.role == "user":
            answers.pass_over_waiting_calls(self.assistant)
        for message in self.messages:
            call_ids = message.call_ids()
            # Nested calls come first, since their parents can go on only once they are answered.
            for part in sorted(message.parts, key=lambda part: not part.tool_call_id.startswith(NESTED)):
                if message.role == "assistant" and (part.is_open or part.is_behind):
                    self._reopen(part, call_ids.get(part.tool_call_id), resume=message is last and part.is_open)

    def _reopen(self, part: Part, call_id: object, *, resume: bool) -> None:
        tool_call = answers.reopened(self.assistant, self.caller, part, call_id, may_answer=resume)
        self._known[part.tool_call_id] = tool_call
        if resume:
            self._resumed.append((part, tool_call))
        elif tool_call.call or part.state != "output-denied":
            part.close(tool_call.text)
            if tool_call.call and tool_call.call.is_final:
                self.listener.deliver(tool_call.call)

    async def events(self) -> Events:
        try:
            async with contextlib.aclosing(self._steps()) as steps:
                async for event in steps:
                    yield event
        finally:
            # If the client has left, its calls go on. Asking for the same thing again will then find them.
            self.listener.has_left = True
            with anyio.CancelScope(shield=True):
                await database.query(self.listener.close)

    async def _steps(self) -> Events:
        tool_calls = [tool_call for _, tool_call in self._resumed]
        async for event in self._report(tool_calls):
            yield event
        for part, tool_call in self._resumed:
            part.close(tool_call.text)
        for part in (part for message in self.messages for part in message.parts if part.tool):
            part.input = self.assistant.as_asked(part.tool, part.input)
        transcript = history.for_model(self.messages)
        while not any(tool_call.is_waiting for tool_call in tool_calls):
            await self._catch_up(transcript)
            async with contextlib.aclosing(self.assistant.reply(transcript)) as reply:
                async for event in reply:
                    yield event
            notice = shortfall(transcript[-1])
            if notice:
                raise TurnFailed(notice)
            parts = _with_unique_ids(transcript)
            if not parts:
                return
            for each in parts:
                yield ai.FunctionToolCallEvent(showable(each, self.assistant), args_valid=True)
            tool_calls = await ToolCall.submit_all(self.assistant, parts)
            self._known.update({each.part.tool_call_id: each for each in tool_calls})
            async for event in self._report(tool_calls):
                yield event
            transcript.append(ai.ModelRequest([tool_call.as_return() for tool_call in tool_calls]))

    async def _catch_up(self, transcript: list[ai.ModelMessage]) -> None:
        """Tell the model how the calls stand now that were unfinished when it last heard of them."""
        for part in (part for message in transcript for part in message.parts if isinstance(part, ai.ToolReturnPart)):
            tool_call = self._known.get(part.tool_call_id)
            if tool_call and tool_call.call and not tool_call.call.is_final:
                tool_call.call = await database.query(Call.objects.light().filter(pk=tool_call.call.pk).get)
                part.content = tool_call.text

    async def _report(self, tool_calls: list[ToolCall]) -> Events:
        for tool_call in tool_calls:
            if tool_call.call:
                yield _standing(tool_call.part.tool_call_id, tool_call.call)
        for tool_call in tool_calls:
            async with contextlib.aclosing(tool_call.settle()) as progress:
                async for event in progress:
                    yield _output(
                        tool_call, model_output.cut(event.data["result"] or "", BUDGET_CHARS), preliminary=True
                    )
            if tool_call.call:
                yield _standing(tool_call.part.tool_call_id, tool_call.call)
            if tool_call.call and tool_call.call.is_waiting:
                # For a nested call, its parent's part asks the user.
                if not tool_call.part.tool_call_id.startswith(NESTED):
                    for chunk in await database.query(self._asking, tool_call, tool_call.call):
                        yield chunk
            else:
                yield _outcome(tool_call)
            if tool_call.call:
                await threads.on_own_thread(functools.partial(self.listener.deliver, tool_call.call))

    def _asking(self, tool_call: ToolCall, call: Call) -> list[ui.BaseChunk]:
        """The chunks that ask the user. A nested call gets a part of its own, so that they see what they approve."""
        chunks: list[ui.BaseChunk] = []
        part_id = tool_call.part.tool_call_id
        if call.blocked_on:
            # If this were marked as preliminary, the AI SDK would never send the answer. Its waiting status tells us
            # later that the part is unfinished.
            chunks.append(_output(tool_call, "Waiting for an answer."))
            call = Call.objects.light().get(pk=call.blocked_on["action"]["call"])
            part_id = f"{NESTED}{call.pk}"
            chunks.append(ui.ToolInputAvailableChunk(tool_call_id=part_id, tool_name=call.tool_id, input=call.inputs))
            chunks.append(_standing(part_id, call))
        elif call.edits:
            name = tool_call.part.tool_name
            chunks.append(ui.ToolInputAvailableChunk(tool_call_id=part_id, tool_name=name, input=call.inputs))
        described = representation.as_json(call, self.caller)
        action = {**(described["action"] or {}), "call_id": str(call.pk), "tool_call_id": part_id}
        return [
            *chunks,
            ui.DataChunk(type="data-action", id=part_id, data=action),
            ui.ToolApprovalRequestChunk(approval_id=answers.approval_id(call), tool_call_id=part_id),
        ]


def _standing(part_id: str, call: Call) -> ui.BaseChunk:
    """Names the call behind a tool part, which the SDK's chunks for a start, an error or a denial have no room for."""
    url = None if call.external_user_id else page_url("call", call.pk)  # An application's own user has no login here.
    data = {"call_id": str(call.pk), "status": call.status, "url": url}
    if call.files:
        files = {"files": [store.as_json(each) for each in call.files]}
    else:
        files = {}
    return ui.DataChunk(type="data-call", id=part_id, data=data | files)


def _outcome(tool_call: ToolCall) -> ui.BaseChunk:
    match tool_call.outcome:
        case "denied":
            return ui.ToolOutputDeniedChunk(tool_call_id=tool_call.part.tool_call_id)
        case "failed":
            return ui.ToolOutputErrorChunk(tool_call_id=tool_call.part.tool_call_id, error_text=tool_call.text)
    return _output(tool_call, tool_call.text)


def _output(tool_call: ToolCall, text: str, *, preliminary: bool | None = None) -> ui.BaseChunk:
    call = tool_call.call  # A search for tools has none.
    output = {"call_id": call and str(call.pk), "status": call.status if call else Status.SUCCEEDED, "text": text}
    if not preliminary and call and call.items and len(plain_json.dumps(call.items)) <= BUDGET_CHARS:
        output["items"] = call.items
    return ui.ToolOutputAvailableChunk(tool_call_id=tool_call.part.tool_call_id, output=output, preliminary=preliminary)


def _with_unique_ids(transcript: list[ai.ModelMessage]) -> list[ai.ToolCallPart]:
    """The last reply's tool calls, with new ids where needed. Some servers number them from 0 in each reply."""
    *earlier, last = [each.tool_calls for each in transcript if isinstance(each, ai.ModelResponse)]
    taken = {part.tool_call_id for parts in earlier for part in parts}
    for part in last:
        if part.tool_call_id in taken or part.tool_call_id.startswith(NESTED):
            part.tool_call_id = f"call_{secrets.token_hex(8)}"
        taken.add(part.tool_call_id)
    return last
