"""Applies a user's answers to the calls that wait for them. What a call is and how it stands is read from its row."""

import contextlib
from collections.abc import Iterable

from tools_app.calls import decide
from tools_app.chat.clients import long_numbers, showing
from tools_app.chat.clients.client_messages import ClientPart
from tools_app.chat.content import Content, ToolCall
from tools_app.definition import plain_json
from tools_app.definition.errors import Refusal
from tools_app.models import Approver, Call, Conversation, Origin, Status
from tools_app.models.call import WAITING
from tools_app.models.fields import User
from tools_app.people.tokens import Caller


def apply(sent: Iterable[ClientPart], reply: Content, caller: Caller) -> None:
    """An answer counts only for a call of this stored reply. One that is refused leaves the call as it stands."""
    stored = {each.id: each for tool_call in reply.tool_calls for each in (tool_call, *tool_call.nested)}
    for part in sent:
        tool_call = stored.get(part.tool_call_id)
        if tool_call and tool_call.is_waiting and part.is_answered:
            with contextlib.suppress(Refusal):
                _answer(part, tool_call, caller)


def _answer(part: ClientPart, tool_call: ToolCall, caller: Caller) -> None:
    assert part.approval is not None
    call = Call.objects.light().filter(pk=tool_call.call_id, user=caller.user).first()
    if call is None or not call.is_waiting:
        return
    reason = plain_json.storable(part.approval.reason or "")[: decide.MAX_REASON_CHARS]
    if not part.approval.approved:
        decide.turn_down(call, by=caller.user, reason=reason)
        return
    was_asked = part.approval.id == showing.approval_id(str(call.pk), asks_its_user=True)
    saw_this_call = part.tool == tool_call.name and part.input == long_numbers.as_strings(call.inputs)
    if was_asked and saw_this_call and _approver(call) == Approver.USER:
        decide.approve(call, by=caller, reason=reason, edits=call.edits)


def pass_over_waiting_calls(conversation: Conversation, user: User) -> None:
    """End the calls that wait for a user who wrote a message instead of answering. Those with a reviewer stay."""
    calls = conversation.calls().brief().with_status(WAITING)
    for call in calls.filter(origin=Origin.CHAT, parent=None, agent_id=conversation.agent_id):
        if _approver(call) != Approver.REVIEWER:
            with contextlib.suppress(Refusal):  # Somebody has just decided it.
                decide.turn_down(call, by=user, reason="The user wrote a new message instead of answering")


def _approver(call: Call) -> str:
    if call.blocked_on:
        return str(call.blocked_on["action"].get("approver", ""))
    if call.status == Status.AWAITING_APPROVAL:
        return call.approver
    return ""
