"""Applies the user's answers in a chat request to the calls that wait for them.

The client's messages only point at calls. What a call is and how it stands is always read from its row.
"""

import contextlib
import uuid
from typing import Any

from django.utils import timezone

from tools_app import catalog
from tools_app.agents import offering, tool_search
from tools_app.calls import decide, files
from tools_app.calls.repeating import twins
from tools_app.chat import long_numbers
from tools_app.chat.assistant import Assistant
from tools_app.chat.history import NESTED, Part
from tools_app.chat.tool_calls import ToolCall
from tools_app.definition import inputs, plain_json
from tools_app.definition.errors import Refusal
from tools_app.models import Approver, Call, Origin, Status
from tools_app.models.call import WAITING
from tools_app.people import confinement
from tools_app.people.tokens import Caller

UNKNOWN = "There is no record of this call's outcome. It may not have run. Do not repeat it unless the user asks."


def approval_id(call: Call) -> str:
    """The id for an approval request.

    If this user can't decide the call, a suffix makes "approve" mean "look again".
    """
    if _asks_its_user(call):
        return str(call.pk)
    return f"{call.pk}:continue"


def pass_over_waiting_calls(assistant: Assistant) -> None:
    """End the calls that wait for a user who wrote a message instead of answering. Those with a reviewer stay."""
    calls = Call.objects.brief().with_status(WAITING).filter(origin=Origin.CHAT, parent=None)
    calls = calls.filter(user=assistant.user, agent_id=assistant.agent.pk, conversation=assistant.conversation or "")
    for call in calls:
        approver = _approver(call)
        if call.blocked_on:
            approver = call.blocked_on["action"].get("approver")
        if approver != Approver.REVIEWER:
            with contextlib.suppress(Refusal):  # Somebody has just decided it.
                decide.turn_down(call, by=assistant.user, reason="The user wrote a new message instead of answering")


def reopened(assistant: Assistant, caller: Caller, part: Part, call_id: object, *, may_answer: bool) -> ToolCall:
    """Find the stored call that an unfinished part stands for, and apply the user's answer. It never makes a call."""
    if part.tool == tool_search.NAME:
        return ToolCall(part.as_tool_call(), refusal="This search was cut short. Search again.")
    call = _stored(assistant, part, call_id)
    if call is None or not confinement.includes(caller.user, call):
        return ToolCall(part.as_tool_call(), refusal=UNKNOWN)
    if may_answer and call.is_waiting and part.approval and part.approval.approved is not None:
        with contextlib.suppress(Refusal):  # If the answer is refused, the turn goes on with the call as it stands.
            reason = plain_json.storable(part.approval.reason or "")[: decide.MAX_REASON_CHARS]
            call = _answered(call, caller, part, part.approval.approved, reason)
    part.input = call.inputs
    return ToolCall(part.as_tool_call(), Call.objects.light().get(pk=call.pk))


def _answered(call: Call, caller: Caller, part: Part, approved: bool, reason: str) -> Call:
    if not approved:
        return decide.turn_down(call, by=caller.user, reason=reason)
    if not (part.approval and part.approval.id == str(call.pk) and _asks_its_user(call)):
        return call
    is_its_tool = call.tool_id in (part.tool, offering.id_behind(part.tool, call.agent_id))
    if not is_its_tool or not _has_inputs(call, inputs.read(part.input)):
        if call.edits:
            return call  # A reviewer has corrected it since it was shown, so the user is asked again.
        return decide.turn_down(call, by=caller.user, reason="The approval was for other inputs than the call has")
    return decide.approve(call, by=caller, reason=reason, edits=call.edits)


def _has_inputs(call: Call, shown: dict[str, Any]) -> bool:
    """The user saw each file as the model named it, perhaps by its URL, and the record has its id."""
    stored = long_numbers.as_strings(call.inputs)
    shown = long_numbers.as_strings(shown)
    if shown == stored:
        return True
    tool = catalog.find(call.tool_id)
    return bool(tool and tool._parser.takes_files and files.with_ids(shown, tool, call.user) == stored)


def _stored(assistant: Assistant, part: Part, call_id: object) -> Call | None:
    if call_id:
        calls = Call.objects.light().filter(user=assistant.user, conversation=assistant.conversation or "")
        if part.tool_call_id.startswith(NESTED):
            calls = calls.exclude(parent=None)
        else:
            calls = calls.filter(agent_id=assistant.agent.pk)
        with contextlib.suppress(ValueError):
            return calls.filter(pk=uuid.UUID(str(call_id))).first()
    if not part.is_open:
        return None
    with contextlib.suppress(Refusal):  # The client left before it learned the call's id.
        part.input = assistant.as_asked(part.tool, part.input)
        order = assistant.order(part.as_tool_call(), timezone.now()).by_id()
        draft = order.draft()
        order.add_inputs(draft)
        return twins.latest(draft.fingerprint)
    return None


def _approver(call: Call) -> str:
    if call.status == Status.AWAITING_APPROVAL:
        return call.approver
    return ""


def _asks_its_user(call: Call) -> bool:
    return _approver(call) == Approver.USER and not call.blocked_on
