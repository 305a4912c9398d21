"""What people do to a call: approve, deny or cancel it. Each function returns the call as it then stands.

A door that takes tokens passes its `Caller` as `by`, and the token then needs the scope `tools:approve`. That keeps a
model which holds an ordinary token from approving its own calls. A page passes the user who is signed in.
"""

from collections.abc import Callable

from django.db import transaction
from django.utils import timezone

from tools_app import catalog
from tools_app.calls import states, timing
from tools_app.calls.checking import approvals
from tools_app.calls.running import dispatch
from tools_app.calls.timeline import Fact, Kind
from tools_app.definition import config, plain_json
from tools_app.definition.errors import Conflict, Forbidden, Refusal
from tools_app.models import Agent, Approver, Call, RememberedApproval, Status
from tools_app.models.call import Basis, reviewer_groups
from tools_app.models.fields import User
from tools_app.people import scopes
from tools_app.people.sign_on import people
from tools_app.people.tokens import Caller

SCOPE = scopes.APPROVE
MAX_REASON_CHARS = 2000


def has_scope_to_decide(by: Caller | User) -> bool:
    return SCOPE in Caller.of(by).scopes


def may_decide(call: Call, user: User) -> bool:
    """Whether `user` is somebody whose approval the call asks, or asked, for."""
    if call.approver == Approver.REVIEWER:
        return call.user_id != user.pk and call.reviewer_group_id in reviewer_groups(user)
    return bool(call.user_id == user.pk)


def must_sign_in(call: Call, user: User) -> bool:
    """Whether `user` would decide for somebody else, and the sign-on provider must first vouch for them again."""
    return call.user_id != user.pk and people.must_sign_in_to_review(user)


def approve(
    call: Call,
    *,
    by: Caller | User,
    reason: str = "",
    remember: bool = False,
    start: Callable[[Call], None] = dispatch.start,
) -> Call:
    """Approve the call and start it. Approving again is harmless, and `remember` is ignored where it can't apply."""
    by = _user_who_decides(by)
    decision = approvals.decision(True, by=by, basis=Basis.PERSON, reason=_checked(reason))
    while True:
        _require_own_wait(call)
        _require_decider(call, by)
        if call.status != Status.AWAITING_APPROVAL:
            if call.approved and call.status != Status.DENIED:
                return call
            return _contradicts(call, "approved")
        if not states.expire_if_overdue(call):
            with transaction.atomic():
                if states.move(call, Status.QUEUED, Fact.by(by, Kind.APPROVED), **decision):
                    if remember:
                        _remember(call)
                    start(call)
                    return call
        call = _read_again(call)


def deny(call: Call, *, by: Caller | User, reason: str = "") -> Call:
    """Deny the call. Its user may also deny one that waits for their consent. Denying again is harmless."""
    by = _user_who_decides(by)
    decision = approvals.decision(False, by=by, basis=Basis.PERSON, reason=_checked(reason))
    while True:
        _require_own_wait(call)
        if not (call.status == Status.AWAITING_AUTHORIZATION and call.user_id == by.pk):
            _require_decider(call, by)
            if call.status != Status.AWAITING_APPROVAL:
                if call.status == Status.DENIED:
                    return call
                return _contradicts(call, "denied")
        if not states.expire_if_overdue(call) and states.move(call, Status.DENIED, **decision):
            return call
        call = _read_again(call)


def turn_down(call: Call, *, by: User, reason: str = "") -> Call:
    """End the user's own waiting call, which needs no scope. It is denied if it waits for them, and else cancelled."""
    asks_them = call.status == Status.AWAITING_AUTHORIZATION or call.approver == Approver.USER
    if asks_them and not call.blocked_on:
        return deny(call, by=by, reason=reason)
    return cancel(call, by=by, reason=reason)


def cancel(call: Call, *, by: User, reason: str = "") -> Call:
    """Cancel the call, as its user or with the permission `cancel_call`. Cancelling again is harmless."""
    if call.user_id != by.pk and not by.has_perm("tools_app.cancel_call"):
        raise Forbidden("Only the call's user may cancel it.")
    fact = Fact.by(by, Kind.CANCELLED, reason=_checked(reason))
    while not call.is_final:
        if states.move(call, Status.CANCELLED, fact):
            return call
        call = _read_again(call)
    if call.status == Status.CANCELLED:
        return call
    return _contradicts(call, "cancelled")


def _user_who_decides(by: Caller | User) -> User:
    caller = Caller.of(by)
    caller.require(SCOPE)
    return caller.user


def _require_own_wait(call: Call) -> None:
    """Refuse a decision on a paused call. The person must see and decide the nested call that really waits."""
    if call.is_waiting and call.blocked_on:
        raise Conflict(f"This call waits for its own call {call.blocked_on['action']['call']}. Decide on that one.")


def _require_decider(call: Call, user: User) -> None:
    if not may_decide(call, user):
        who = "its user"
        if call.approver == Approver.REVIEWER:
            who = "a reviewer other than its user"
        raise Forbidden(f"This call is decided by {who}.")
    if must_sign_in(call, user):
        raise Forbidden(
            f"To decide for others, you must have used single sign-on in the last {people.REVIEW_HOURS} hours. "
            f"Sign in again at {config.page_url('sign_on_start')}",
            code="sign_in_needed",
        )


def _contradicts(call: Call, decision: str) -> Call:
    raise Conflict(f"The call can't be {decision}: its status is {call.status}.")


def _read_again(call: Call) -> Call:
    return Call.objects.light().get(pk=call.pk)


def _checked(reason: str) -> str:
    if len(reason) > MAX_REASON_CHARS or not plain_json.is_plain(reason):
        raise Refusal(f"reason must be text of up to {MAX_REASON_CHARS} characters, with no NUL or lone surrogate.")
    return reason.strip()


def _remember(call: Call) -> None:
    if call.approver != Approver.USER or not approvals.can_be_remembered(call):
        return
    if call.tool_revision:
        tool = catalog.find(call.tool_id)
        if not (tool and tool.revision == call.tool_revision):
            return  # The user has approved what the tool was.
    if Agent.objects.filter(pk=call.agent_id).exists():
        RememberedApproval.objects.update_or_create(
            user=call.user,
            agent_id=call.agent_id,
            tool_id=call.tool_id,
            conversation=call.conversation,
            defaults={"expires_at": timezone.now() + timing.REMEMBERED_FOR},
        )
