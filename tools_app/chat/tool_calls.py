"""Keeps the tool calls in a message in step with the calls on record."""

from collections.abc import Iterable

from django.db.models import Q

from tools_app.calls.telling import model_output, representation
from tools_app.chat.content import NO_OUTCOME, UNKNOWN, ToolCall
from tools_app.definition import plain_json
from tools_app.models import Call, Status
from tools_app.models.call import UNFINISHED

BUDGET_CHARS = 20_000
NESTED = "nested-"  # This begins the id of a part that shows another call's call. The model never sees such parts.
BATCH = 400


def observe(tool_call: ToolCall, call: Call) -> None:
    """Note how the call stands. It makes no query."""
    tool_call.call_id = str(call.pk)
    tool_call.fingerprint = call.fingerprint
    tool_call.status = call.status
    tool_call.input = call.inputs
    tool_call.text = model_output.of(call, BUDGET_CHARS)
    tool_call.files = call.files or []
    tool_call.action = representation.action_for_user(call)
    tool_call.is_paused = call.is_waiting and bool(call.blocked_on)
    if call.status == Status.DENIED:
        tool_call.reason = call.reason
    if call.is_final:
        tool_call.progress = None
    if call.items and len(plain_json.dumps(call.items)) <= BUDGET_CHARS:
        tool_call.items = call.items
    if tool_call.is_paused:
        _add_nested(tool_call, call.blocked_on["action"]["call"])


def standing_for(call: Call) -> ToolCall:
    tool_call = ToolCall(type="tool", id=str(call.pk), name=call.tool_id)
    observe(tool_call, call)
    return tool_call


def _add_nested(tool_call: ToolCall, call_id: str) -> None:
    """A nested call that needs a person gets a part of its own, so that they see what they approve."""
    if all(each.call_id != call_id for each in tool_call.nested):
        tool_call.nested.append(ToolCall(type="tool", id=f"{NESTED}{call_id}", name="", call_id=call_id, is_told=True))


def refresh(tool_calls: Iterable[ToolCall], user_id: object) -> dict[str, Call]:
    """Read the calls that may have moved, observe them, and return them by id."""
    behind = [each for each in tool_calls if each.is_behind]
    found = {}
    for tool_call, call in _with_calls(behind, user_id):
        observe(tool_call, call)
        found[tool_call.call_id] = call
    nested = [child for each in behind for child in each.nested if child.is_behind]
    for tool_call, call in _with_calls(nested, user_id):
        observe(tool_call, call)
        tool_call.name = call.tool_id
    return found


def _with_calls(tool_calls: list[ToolCall], user_id: object) -> Iterable[tuple[ToolCall, Call]]:
    """A call that was submitted just before its process died is found by its key."""
    for start in range(0, len(tool_calls), BATCH):
        batch = tool_calls[start : start + BATCH]
        wanted = Q(pk__in=[each.call_id for each in batch if each.call_id])
        keys = [each.key for each in batch if not each.call_id]
        if keys:
            wanted |= Q(user=user_id, idempotency_key__gt="", idempotency_key__in=keys)
        calls = list(Call.objects.light().filter(wanted))
        by_id = {str(call.pk): call for call in calls}
        by_key = {call.idempotency_key: call for call in calls}
        for tool_call in batch:
            call = by_id.get(tool_call.call_id) if tool_call.call_id else by_key.get(tool_call.key)
            if call:
                yield tool_call, call
            elif tool_call.status in UNFINISHED:  # It has ended and has been deleted since we last looked.
                tool_call.status, tool_call.text = UNKNOWN, NO_OUTCOME
                tool_call.action, tool_call.is_paused = None, False
