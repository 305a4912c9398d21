"""Turns a client's messages into stored ones.

Of a conversation that we know, only the user's new words are taken. One that we don't know may come with a history,
from a frontend that has kept its own. That history informs the model, but it can make no call: its tool calls get no
idempotency key, and stand for a call on record only if that is the user's own, in this conversation.
"""

import contextlib
import uuid
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from pydantic import ValidationError

from tools_app.agents import offering
from tools_app.calls.telling import model_output
from tools_app.chat import content, conversations, cut_calls
from tools_app.chat.clients.client_messages import ClientMessage, ClientPart
from tools_app.chat.content import NO_OUTCOME, UNKNOWN, Content, Echo, Step, Text, ToolCall, new_id
from tools_app.chat.model import attachments, replies
from tools_app.chat.model.assistant import Assistant
from tools_app.chat.tool_calls import BUDGET_CHARS, NESTED, observe, standing_for
from tools_app.definition import plain_json
from tools_app.definition.errors import Refusal
from tools_app.models import Call, Conversation, Message, Origin, Status

Role = Message.Role
History = list[tuple[ClientMessage, Content]]

MAX_ATTACHMENTS = 100  # In one request.
MAX_CALLS = 2000


class NothingToAnswer(Refusal):
    def __init__(self) -> None:
        super().__init__("There is nothing to answer: the last message must be the user's, or have an open tool call.")


def begin(where: Mapping[str, Any], sent: list[ClientMessage], assistant: Assistant) -> Conversation:
    """Make the conversation, with the history that the client has brought. A last message of the user's is left out."""
    if all(each.role != Role.USER for each in sent):
        raise conversations.Gone
    require_few_attachments(sent)
    its_calls = Conversation(**where).calls().filter(agent_id=assistant.agent.pk, origin=Origin.CHAT, parent=None)
    calls = {}
    if its_calls.exists():
        calls = {str(call.pk): call for call in its_calls.light().order_by("-created_at")[:MAX_CALLS]}
    history = _history(sent, assistant, calls)
    with transaction.atomic():
        conversation, is_new = Conversation.objects.get_or_create(**where)
        if is_new and (history or calls):
            _store(conversation, history, last=sent[-1])
            shown = {each.call_id for _, said in history for each in said.tool_calls}
            cut_calls.add(conversation, (standing_for(call) for key, call in calls.items() if key not in shown))
            conversation.save()
    return conversation


def _history(sent: list[ClientMessage], assistant: Assistant, calls: Mapping[str, Call]) -> History:
    assistant.look_up(part.tool for each in sent for part in each.parts if part.tool)
    history = []
    for each in sent:
        if each.role == Role.ASSISTANT:
            history.append((each, _from_the_model(each, assistant, calls)))
        elif each is sent[-1]:
            from_the_user(each, assistant)  # If it is refused, no empty conversation stays behind.
        else:
            with contextlib.suppress(Refusal):
                history.append((each, from_the_user(each, assistant)))
    if sent[-1].role == Role.ASSISTANT:
        steps = history[-1][1].steps
        if not (steps and steps[-1].tool_calls):
            raise NothingToAnswer
    return history


def _store(conversation: Conversation, history: History, last: ClientMessage) -> None:
    mask = content.mask_for(said for _, said in history)
    rows, keys = [], {last.key}
    for number, (sent, said) in enumerate(history):
        row = conversations.new_message(conversation, number, said, mask, digest=sent.digest)
        if sent.key and sent.key not in keys:
            row.key = sent.key
        keys.add(row.key)
        rows.append(row)
    if last.role == Role.ASSISTANT:  # The client wants it to go on, as it would one that it had stopped.
        rows[-1].key = last.key or rows[-1].key
        rows[-1].state = Message.State.STOPPED
    Message.objects.bulk_create(rows)


def from_the_user(message: ClientMessage, assistant: Assistant) -> Content:
    """Stores its attachments. Raises `Refusal`."""
    step = Step()
    for part in message.parts:
        if part.type == "text" and part.text.strip():
            step.parts.append(Text(type="text", text=plain_json.storable(part.text)))
        elif part.type == "file":
            step.parts.append(attachments.accept(part.url, part.filename or "", assistant))
    if not step.parts:
        raise Refusal("A user's message must have text or a file.")
    return Content(role=Role.USER, steps=[step])


def require_few_attachments(messages: list[ClientMessage]) -> None:
    if sum(part.type == "file" for message in messages for part in message.parts) > MAX_ATTACHMENTS:
        raise Refusal(f"A request may bring {MAX_ATTACHMENTS} new attachments at most.")


def _from_the_model(message: ClientMessage, assistant: Assistant, calls: Mapping[str, Call]) -> Content:
    """`calls` are the conversation's calls on record, by id."""
    steps = [Step()]
    for part in message.parts:
        is_a_tool = bool(part.tool) and not part.tool_call_id.startswith(NESTED)
        is_spoken = part.type in ("text", "reasoning")
        if part.type == "step-start" or (is_spoken and steps[-1].tool_calls):
            steps.append(Step())
        if is_spoken:
            said = {"type": part.type, "text": plain_json.storable(part.text), "echo": _echo(part.provider_metadata)}
            steps[-1].parts.append(Text.model_validate(said))
        elif is_a_tool:
            steps[-1].parts.append(_tool_call(part, assistant, calls.get(_claimed_call_id(part, message))))
    return Content(role=Role.ASSISTANT, steps=[step for step in steps if step.parts])


def _tool_call(part: ClientPart, assistant: Assistant, call: Call | None) -> ToolCall:
    name = plain_json.storable(part.tool)
    tool_call = ToolCall(type="tool", id=plain_json.storable(part.tool_call_id) or new_id(), name=name)
    tool_call.echo = _echo(part.call_provider_metadata)
    tool_call.args = assistant.as_asked(name, part.input) if isinstance(part.input, dict) else {}
    replies.add_shown_inputs(tool_call, assistant)
    if call and (call.tool_id == name or call.tool_id == offering.id_behind(name, call.agent_id)):
        observe(tool_call, call)
        tool_call.is_told = not call.is_waiting
    else:
        tool_call.status, text = _claimed_outcome(part)
        tool_call.text = model_output.cut(plain_json.storable(text), BUDGET_CHARS + 100)
    return tool_call


def _claimed_call_id(part: ClientPart, message: ClientMessage) -> str:
    claims = [part.approval and part.approval.id.partition(":")[0]]
    described = [each.data for each in message.parts if each.type == "data-call" and each.id == part.tool_call_id]
    claims += [each.get("call_id") for each in (part.output, *described) if isinstance(each, dict)]
    for claim in filter(None, claims):
        with contextlib.suppress(ValueError):
            return str(uuid.UUID(str(claim)))
    return ""


def _claimed_outcome(part: ClientPart) -> tuple[str, str]:
    if part.state == "output-denied":
        return Status.DENIED, "The call was denied, and did not run."
    if part.state == "output-error":
        return Status.FAILED, part.error_text
    if part.state != "output-available":
        return UNKNOWN, NO_OUTCOME
    output = part.output
    if isinstance(output, dict) and "text" in output:
        output = output["text"]
    if not isinstance(output, str):
        output = plain_json.dumps(output)
    return Status.SUCCEEDED, output


def _echo(metadata: object) -> Echo | None:
    if isinstance(metadata, dict) and not any(plain_json.faults(metadata)):
        with contextlib.suppress(ValidationError):
            return Echo.model_validate(metadata.get("pydantic_ai"))
    return None
