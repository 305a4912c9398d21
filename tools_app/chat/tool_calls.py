"""A model's tool call, from its submission to what the model is told of it."""

import asyncio
import contextlib
import copy
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.utils import timezone
from pydantic_ai import messages as ai

from tools_app import catalog
from tools_app.agents import tool_search
from tools_app.agents.shaping import redacting
from tools_app.calls import submit
from tools_app.calls.checking import stand_ins
from tools_app.calls.running.run import Run
from tools_app.calls.telling import model_output
from tools_app.calls.watching import waits
from tools_app.chat import searching
from tools_app.chat.assistant import Assistant
from tools_app.definition import fixed_inputs, inputs, secret_inputs
from tools_app.definition.errors import InvalidInputs, NotFound, Refusal
from tools_app.models import Call, Status
from tools_app.runtime import threads

BUDGET_CHARS = 20_000
JOB_SECONDS = 30  # After that the model is told that the job goes on.
CALL_SECONDS = 660


@dataclass
class ToolCall:
    """A tool call that a model asked for. It has a `call`, or `refusal` says why none was made.

    A search for tools makes no call either, and has what it `found`.
    """

    part: ai.ToolCallPart
    call: Call | None = None
    refusal: str = ""
    code: str = ""
    found: str = ""

    @classmethod
    def searched(cls, assistant: Assistant, part: ai.ToolCallPart) -> "ToolCall":
        try:
            offers = tool_search.find(assistant.agent, assistant.user, part.args)
        except Refusal as refusal:
            return cls(part, refusal=refusal.model_output)
        return cls(part, found=searching.answer(filter(assistant.can_take, offers)))

    @classmethod
    async def submit_all(
        cls, assistant: Assistant, parts: list[ai.ToolCallPart], parent: Run | None = None
    ) -> list["ToolCall"]:
        """Submit the calls of one reply. `parent` is the run of the `ask_` call, if the model answers another agent.

        They all date from the reply. The model chose each before it knew how the others went, which matters if one of
        them finds a source's state lost.
        """
        replied_at = timezone.now()
        return [
            await cls._submitted(assistant, part, parent, replied_at + timedelta(microseconds=place))
            for place, part in enumerate(parts)
        ]

    @classmethod
    async def _submitted(
        cls, assistant: Assistant, part: ai.ToolCallPart, parent: Run | None, asked_at: datetime
    ) -> "ToolCall":
        if assistant.searches and part.tool_name == tool_search.NAME:
            return await threads.on_own_thread(lambda: cls.searched(assistant, part))
        order = assistant.order(part, asked_at)
        try:
            if parent:
                stand_ins.refuse_in(part.args, parent.received & {redacting.MARK})
            return cls(part, await submit.asubmit(order, parent))
        except NotFound as refusal:
            if assistant.searches:
                return cls(part, refusal=f"{refusal.model_output} Find your tools with {tool_search.NAME}.")
            known = ", ".join(list(assistant.offers)[:100]) or "none"
            return cls(part, refusal=f"{refusal.model_output} Your tools are: {known}.")
        except Refusal as refusal:
            return cls(part, refusal=refusal.model_output, code=refusal.code)

    async def settle(self) -> AsyncGenerator[waits.Event, None]:
        """Follow the call until it ends, needs a person or takes too long, and give its progress."""
        call = self.call
        if call is None:
            return
        timeout = JOB_SECONDS if call.background else CALL_SECONDS
        deadline = asyncio.get_running_loop().time() + timeout
        async with contextlib.aclosing(waits.follow(call, after=0, quiet_seconds=5)) as news:
            async for each in news:
                if isinstance(each, waits.Event):
                    yield each
                elif each:
                    self.call = each
                if (isinstance(each, Call) and waits.is_settled(each)) or asyncio.get_running_loop().time() > deadline:
                    return

    @property
    def is_waiting(self) -> bool:
        return self.call is not None and self.call.is_waiting

    @property
    def text(self) -> str:
        if self.call:
            return model_output.of(self.call, BUDGET_CHARS)
        return self.found or model_output.cut(self.refusal, BUDGET_CHARS)

    @property
    def outcome(self) -> Literal["success", "failed", "denied"]:
        if self.call is None:
            return "success" if self.found else "failed"
        if self.call.status == Status.DENIED:
            return "denied"
        if self.call.status in (Status.FAILED, Status.CANCELLED, Status.EXPIRED):
            return "failed"
        return "success"

    def as_return(self) -> ai.ToolReturnPart:
        return ai.ToolReturnPart(
            tool_name=self.part.tool_name, tool_call_id=self.part.tool_call_id, content=self.text, outcome=self.outcome
        )


def showable(part: ai.ToolCallPart, assistant: Assistant) -> ai.ToolCallPart:
    """A copy with fixed inputs and stars for secrets, like the record. An approval must come back with these inputs."""
    shown = copy.copy(part)
    offer = assistant.offer_of(part.tool_name)
    tool = offer.tool if offer else catalog.in_code().get(part.tool_name)
    try:
        sent = fixed_inputs.put_in(inputs.read(part.args), assistant.fixed_for(part.tool_name))
        shown.args = secret_inputs.hide(sent, tool)[0]
    except InvalidInputs:
        shown.args = {}
    return shown
