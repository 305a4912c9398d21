"""What a model says, as pydantic-ai reports it, turned into a step of a message."""

import contextlib
from collections.abc import Collection

from django.utils import timezone
from pydantic_ai import messages as ai
from pydantic_core import to_jsonable_python

from tools_app import catalog
from tools_app.chat.content import Echo, Part, Step, Text, ToolCall, new_id
from tools_app.chat.model.assistant import Assistant
from tools_app.chat.tool_calls import NESTED
from tools_app.definition import fixed_inputs, inputs, secret_inputs
from tools_app.definition.errors import InvalidInputs, Refusal
from tools_app.definition.plain_json import storable

Spoken = ai.TextPart | ai.ThinkingPart


class StepBuilder:
    """Builds a step's text while the model speaks. A tool call is added only once the whole reply is in."""

    def __init__(self) -> None:
        self.step = Step(is_whole=False)
        self._texts: dict[int, Text] = {}

    def hear(self, event: ai.ModelResponseStreamEvent) -> bool:
        """Returns whether the step has changed."""
        if isinstance(event, ai.PartStartEvent) and isinstance(event.part, Spoken):
            self._texts[event.index] = _text(event.part)
            self.step.parts = list(self._texts.values())
            return True
        if isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta | ai.ThinkingPartDelta):
            self._texts[event.index].text += storable(event.delta.content_delta or "")
            return True
        return False


def whole_parts(reply: ai.ModelResponse, assistant: Assistant, taken_ids: Collection[str]) -> list[Part]:
    """The parts of a whole reply. If it has tool calls, this makes queries."""
    assistant.look_up(each.tool_name for each in reply.tool_calls)
    taken = set(taken_ids)
    parts: list[Part] = []
    for part in reply.parts:
        if isinstance(part, Spoken):
            parts.append(_text(part))
        elif isinstance(part, ai.ToolCallPart):
            tool_call = _tool_call(part, assistant)
            if tool_call.id in taken or tool_call.id.startswith(NESTED):  # Some servers count from 0 in each reply.
                tool_call.id = f"call_{new_id()}"
            taken.add(tool_call.id)
            parts.append(tool_call)
    return parts


def speaker_of(reply: ai.ModelResponse) -> dict[str, str | None]:
    return {
        "provider_name": reply.provider_name,
        "canonical_system": reply.canonical_system,
        "model_name": reply.model_name,
    }


def _text(part: Spoken) -> Text:
    if isinstance(part, ai.ThinkingPart):
        return Text(type="reasoning", text=storable(part.content), echo=_echo(part))
    return Text(type="text", text=storable(part.content), echo=_echo(part))


def _echo(part: Spoken | ai.ToolCallPart) -> Echo | None:
    if not (part.id or part.provider_name):
        return None
    echo = Echo(id=part.id, provider_name=part.provider_name)
    echo.provider_details = to_jsonable_python(part.provider_details, bytes_mode="base64")
    if isinstance(part, ai.ThinkingPart):
        echo.signature = part.signature
    return echo


def _tool_call(part: ai.ToolCallPart, assistant: Assistant) -> ToolCall:
    tool_call = ToolCall(type="tool", id=storable(part.tool_call_id), name=storable(part.tool_name), echo=_echo(part))
    tool_call.args = part.args
    tool_call.tool_id = assistant.id_behind(tool_call.name)
    add_shown_inputs(tool_call, assistant)
    with contextlib.suppress(Refusal):  # Submitting it will say what is wrong.
        order = assistant.order(tool_call, timezone.now()).by_id()
        draft = order.draft()
        order.add_inputs(draft)
        tool_call.fingerprint = draft.fingerprint
    return tool_call


def add_shown_inputs(tool_call: ToolCall, assistant: Assistant) -> None:
    """Work out from `args` what the user is shown, and what in them is secret."""
    offer = assistant.offer_of(tool_call.name)
    tool = offer.tool if offer else catalog.in_code().get(tool_call.name)
    try:
        sent = inputs.read(tool_call.args)
        starred, tool_call.secrets = secret_inputs.hide(sent, tool)
    except InvalidInputs:  # Nobody can tell where a secret is in them.
        tool_call.input, tool_call.starred_args = {}, {}
        return
    if tool_call.secrets:
        tool_call.starred_args = starred
    tool_call.input = starred
    with contextlib.suppress(InvalidInputs):
        completed = fixed_inputs.put_in(sent, assistant.fixed_for(tool_call.name))
        tool_call.input = secret_inputs.hide(completed, tool)[0]
