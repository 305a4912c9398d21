"""An agent as a tool: it answers one message, as the same user and with its own tools."""

import dataclasses
import json
from typing import Any

from pydantic_ai import messages as ai

from tools_app.agents.shaping import redacting
from tools_app.calls import pausing
from tools_app.calls.running import run
from tools_app.chat.assistant import Assistant, shortfall
from tools_app.chat.tool_calls import ToolCall, showable
from tools_app.definition import plain_json
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import Refusal, ToolError
from tools_app.models import Call
from tools_app.runtime import database


class TooDeep(ToolError):
    """Fails every agent in the chain. If each were left to try again, the tries would multiply."""

    code = "too_deep"


async def answer(agent_id: str, message: str, context: ToolContext) -> str:
    parent = run.current.get()
    assert parent is not None
    try:
        assistant = await database.query(Assistant.of, context.user, agent_id, context.conversation)
    except Refusal as refusal:
        raise ToolError(refusal.detail) from None
    assistant = dataclasses.replace(assistant, project=context.project, items=context.items, parent=parent.call)
    history, tool_calls = await database.query(_recalled, assistant, parent.call.memory, message)
    if redacting.MARK in plain_json.dumps(parent.call.memory):
        parent.received.add(redacting.MARK)
    while True:
        if tool_calls:
            await _settle(assistant, tool_calls, history, parent)
        async for _ in assistant.reply(history):
            pass
        reply = history[-1]
        assert isinstance(reply, ai.ModelResponse)
        notice = shortfall(reply)
        if notice:  # It is no failure, since the calls made so far have taken effect.
            return f"{reply.text or ''}\n[{notice}]".strip()
        if not reply.tool_calls:
            return reply.text or ""
        tool_calls = await ToolCall.submit_all(assistant, reply.tool_calls, parent)


async def _settle(
    assistant: Assistant, tool_calls: list[ToolCall], history: list[ai.ModelMessage], parent: run.Run
) -> None:
    for tool_call in tool_calls:
        async for _ in tool_call.settle():
            pass
        if TooDeep.code in (tool_call.code, tool_call.call and tool_call.call.error_code):
            raise TooDeep("Agents asked each other too many levels deep. Do two of them ask each other in a circle?")
        if tool_call.call and redacting.MARK in (tool_call.call.stand_ins or ()):
            parent.received.add(redacting.MARK)
    child = next((tool_call.call for tool_call in tool_calls if tool_call.is_waiting), None)
    if child:
        for tool_call in tool_calls:  # The memory is stored in clear, so it must hold no secret input.
            part = tool_call.part
            if tool_call.call:
                shown = tool_call.call.inputs
            else:
                shown = showable(part, assistant).args
            part.args = assistant.as_asked(part.tool_name, shown)
        memory = {
            "history": ai.ModelMessagesTypeAdapter.dump_python(history, mode="json"),
            "uses": [
                {"call": each.call and str(each.call.pk), "refusal": each.refusal, "found": each.found}
                for each in tool_calls
            ],
        }
        raise pausing.pause_for(child, memory=json.loads(parent.redacted(plain_json.dumps(memory))))
    history.append(ai.ModelRequest([tool_call.as_return() for tool_call in tool_calls]))


def _recalled(assistant: Assistant, memory: Any, message: str) -> tuple[list[ai.ModelMessage], list[ToolCall]]:
    """Where the conversation stood when it paused, or its beginning."""
    if memory is None:
        return [ai.ModelRequest([ai.UserPromptPart(message)])], []
    history = ai.ModelMessagesTypeAdapter.validate_python(memory["history"])
    last = history[-1]
    assert isinstance(last, ai.ModelResponse)
    assistant.look_up(part.tool_name for part in last.tool_calls)
    return history, [
        ToolCall(
            part,
            each["call"] and Call.objects.light().get(pk=each["call"]),
            each["refusal"],
            found=each["found"],
        )
        for part, each in zip(last.tool_calls, memory["uses"], strict=True)
    ]
