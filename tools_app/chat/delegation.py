"""An agent as a tool: it answers one message, as the same user and with its own tools.

While one of its calls waits for a person, its reply so far is the `memory` of the paused call.
"""

import dataclasses
import json
from datetime import datetime

from tools_app.agents.shaping import redacting
from tools_app.calls import pausing, submit
from tools_app.calls.checking import stand_ins
from tools_app.calls.running import run
from tools_app.chat import asking_again, content
from tools_app.chat.content import Content, Step, Text, ToolCall
from tools_app.chat.loop import Loop
from tools_app.chat.model.assistant import Assistant, TurnFailed
from tools_app.definition import plain_json
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import Refusal, ToolError
from tools_app.models import Call, Message
from tools_app.runtime import database, threads

_INCOMPLETE = ("refused", "cut_off", "empty")


class TooDeep(ToolError):
    """Fails every agent in the chain. If each were left to try again, the tries would multiply."""

    code = "too_deep"

    def __init__(self) -> None:
        super().__init__("Agents asked each other too many levels deep. Do two of them ask each other in a circle?")


async def answer(agent_id: str, message: str, context: ToolContext) -> str:
    parent = run.current.get()
    assert parent is not None
    try:
        assistant = await database.query(Assistant.of, context.user, agent_id, context.conversation)
    except Refusal as refusal:
        raise ToolError(refusal.detail) from None
    assistant = dataclasses.replace(assistant, project=context.project, items=context.items, parent=parent.call)
    return await _Question(assistant, message, parent).answer()


class _Question(Loop):
    def __init__(self, assistant: Assistant, message: str, parent: run.Run) -> None:
        question = Content(role=Message.Role.USER, steps=[Step(parts=[Text(type="text", text=message)])])
        reply = Content.model_validate(parent.call.memory or {"role": Message.Role.ASSISTANT})
        super().__init__(assistant, [question, reply])
        self.parent = parent
        if redacting.MARK in plain_json.dumps(parent.call.memory):
            parent.received.add(redacting.MARK)

    async def answer(self) -> str:
        try:
            waiting = await self.run()
        except TurnFailed as failure:
            if failure.kind not in _INCOMPLETE:
                raise
            said = "".join(step.text for step in self.reply.steps if not step.is_whole)
            return f"{said}\n[{failure}]".strip()  # It is no failure, since the calls made so far have taken effect.
        if waiting is None:
            return self.reply.steps[-1].text
        mask = content.mask_for([self.reply])
        memory = self.parent.redacted(plain_json.dumps(self.reply.as_json(mask)))
        raise pausing.pause_for(waiting, memory=json.loads(plain_json.storable(memory)))

    async def submit(self, tool_call: ToolCall, asked_at: datetime) -> Call:
        stand_ins.refuse_in(tool_call.args, self.parent.received & {redacting.MARK})
        if not self.assistant.only_reads(tool_call.name):
            earlier = await threads.on_own_thread(
                lambda: asking_again.earlier_call(self.parent.call, tool_call.fingerprint)
            )
            if earlier:
                tool_call.is_repeat = True
                return earlier
        return await submit.asubmit(self.assistant.order(tool_call, asked_at), self.parent)

    def refuse(self, tool_call: ToolCall, refusal: Refusal) -> None:
        if refusal.code == TooDeep.code:
            raise TooDeep
        super().refuse(tool_call, refusal)

    def check(self, asked: list[ToolCall]) -> None:
        for call in (self.calls[each.call_id] for each in asked if each.call_id in self.calls):
            if call.error_code == TooDeep.code:
                raise TooDeep
            if redacting.MARK in (call.stand_ins or ()):
                self.parent.received.add(redacting.MARK)
