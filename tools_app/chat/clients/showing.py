"""Messages in the AI SDK's form. The stream is made from the same form, so the two can't disagree."""

from collections.abc import Iterator, Sequence
from typing import Any

from tools_app.calls import decide
from tools_app.calls.telling.representation import as_time
from tools_app.chat import content, tool_calls
from tools_app.chat.clients import long_numbers
from tools_app.chat.content import NO_OUTCOME, Attachment, Content, Step, Text, ToolCall
from tools_app.definition.config import page_url
from tools_app.files import store
from tools_app.models import ApplicationUser, Approver, Conversation, Message, Status
from tools_app.models.call import UNFINISHED
from tools_app.models.fields import User
from tools_app.people.tokens import Caller

Shown = dict[str, Any]


def summary(conversation: Conversation) -> Shown:
    return {
        "id": conversation.key,
        "title": conversation.title,
        "status": conversation.status,
        "updated_at": as_time(conversation.updated_at),
    }


def as_they_stand(rows: Sequence[Message], viewer: Caller) -> list[Shown]:
    """The viewer's own messages, with every call as it now stands."""
    contents = [content.of(row) for row in rows]
    tool_calls.refresh([each for said in contents for each in said.tool_calls], viewer.user.pk)
    return [for_viewer(message(row, said, viewer.user), viewer) for row, said in zip(rows, contents, strict=True)]


def message(row: Message, said: Content, user: User) -> Shown:
    """It makes no query, and shares nothing with `said` that a turn changes."""
    metadata: Shown = {"createdAt": as_time(row.created_at)}
    if row.role == Message.Role.USER:
        return {"id": row.key, "role": row.role, "metadata": metadata, "parts": list(map(_from_the_user, said.parts))}

    usage = {"inputTokens": said.input_tokens, "outputTokens": said.output_tokens}
    metadata["usage"] = usage | {"totalTokens": said.input_tokens + said.output_tokens}
    metadata |= {"status": str(row.state), "notices": list(said.notices), "error": None}
    if row.state == Message.State.FAILED:
        metadata["error"] = said.error
    parts: list[Shown] = []
    for step in said.steps:
        is_live = row.state in Message.UNFINISHED and step is said.steps[-1]
        parts.extend(_step(step, user, is_live=is_live))
    return {"id": row.key, "role": row.role, "metadata": metadata, "parts": parts}


def for_viewer(shown: Shown, viewer: Caller) -> Shown:
    """Whether somebody can decide depends on their token, which a turn knows nothing of."""
    if decide.has_scope_to_decide(viewer):
        return shown
    parts = []
    for part in shown["parts"]:
        if part["type"] == "data-action" and part["data"].get("can_decide"):
            parts.append(part | {"data": part["data"] | {"can_decide": False}})
        else:
            parts.append(part)
    return shown | {"parts": parts}


def approval_id(call_id: str, *, asks_its_user: bool) -> str:
    """If the user isn't the one to decide, a suffix makes "approve" mean "look again"."""
    if asks_its_user:
        return call_id
    return f"{call_id}:continue"


def _from_the_user(part: content.Part) -> Shown:
    if isinstance(part, Attachment):
        url = part.data_url or page_url("file", part.file_id)
        return {"type": "file", "url": url, "mediaType": part.media_type, "filename": part.name}
    return {"type": "text", "text": part.text}


def _step(step: Step, user: User, *, is_live: bool) -> Iterator[Shown]:
    yield {"type": "step-start", "id": step.id}
    texts = [part for part in step.parts if isinstance(part, Text)]
    for place, part in enumerate(texts):
        is_growing = is_live and not step.is_whole
        state = "streaming" if is_growing else "done"
        yield {"type": part.type, "id": f"{step.id}-{place}", "text": part.text, "state": state}
    for tool_call in step.tool_calls:
        yield from _tool_call(tool_call, user, is_live=is_live and not tool_call.is_told)
        for nested in tool_call.nested:
            if nested.status:
                yield from _tool_call(nested, user, is_live=False)


def _tool_call(tool_call: ToolCall, user: User, *, is_live: bool) -> Iterator[Shown]:
    """The SDK's part has no room for the call behind it, so parts of our own go with it."""
    head = {"type": f"tool-{tool_call.name}", "toolCallId": tool_call.id, "providerExecuted": True}
    yield head | {"input": long_numbers.as_strings(tool_call.input)} | _state(tool_call, is_live=is_live)
    if tool_call.call_id and tool_call.status:
        yield {"type": "data-call", "id": tool_call.id, "data": _standing(tool_call, user)}
    if tool_call.action and not tool_call.is_paused:
        action = tool_call.action | {"call_id": tool_call.call_id, "tool_call_id": tool_call.id}
        if action["type"] == "approval":
            action["can_decide"] = _asks_its_user(tool_call)
        yield {"type": "data-action", "id": tool_call.id, "data": action}


def _state(tool_call: ToolCall, *, is_live: bool) -> Shown:
    if tool_call.is_paused:  # If this were marked as preliminary, the AI SDK would never send the user's answer.
        return _output(tool_call, "Waiting for an answer.")
    if tool_call.is_waiting:
        approval = {"id": approval_id(tool_call.call_id, asks_its_user=_asks_its_user(tool_call))}
        return {"state": "approval-requested", "approval": approval}
    if is_live and tool_call.status in ("", *UNFINISHED):
        if tool_call.progress is None:
            return {"state": "input-available"}
        return _output(tool_call, tool_call.progress) | {"preliminary": True}
    if tool_call.outcome == "denied":
        denial = {"id": tool_call.call_id or tool_call.id, "approved": False, "reason": tool_call.reason}
        return {"state": "output-denied", "approval": denial}
    if tool_call.outcome == "failed":
        return {"state": "output-error", "errorText": tool_call.text or NO_OUTCOME}
    shown = _output(tool_call, tool_call.text)
    if tool_call.items:
        shown["output"]["items"] = long_numbers.as_strings(tool_call.items)
    return shown


def _output(tool_call: ToolCall, text: str) -> Shown:
    output = {"call_id": tool_call.call_id or None, "status": tool_call.status, "text": text}
    return {"state": "output-available", "output": output}


def _standing(tool_call: ToolCall, user: User) -> Shown:
    data: Shown = {"call_id": tool_call.call_id, "status": tool_call.status, "url": None}
    owner = ApplicationUser.of(user)
    if not (owner and owner.external_id):  # An application's own user has no login here.
        data["url"] = page_url("call", tool_call.call_id)
    if tool_call.files:
        data["files"] = [store.as_json(each) for each in tool_call.files]
    return data


def _asks_its_user(tool_call: ToolCall) -> bool:
    return tool_call.status == Status.AWAITING_APPROVAL and (tool_call.action or {}).get("approver") == Approver.USER
