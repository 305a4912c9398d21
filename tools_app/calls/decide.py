"""What people do to a call: approve, deny or cancel it. Each function returns the call as it then stands.

A door that takes tokens passes its `Caller` as `by`, and the token then needs the scope `tools:approve`. That keeps a
model which holds an ordinary token from approving its own calls. A page passes the user who is signed in.
"""

from collections.abc import Callable, Mapping
from typing import Any

from django.utils import timezone

from tools_app import catalog
from tools_app.calls import states, timing
from tools_app.calls.approving import approvals, corrections, decisions, demands, recording
from tools_app.calls.running import dispatch
from tools_app.calls.timeline import Fact, Kind
from tools_app.definition import config, plain_json
from tools_app.definition.errors import Conflict, Forbidden, Refusal
from tools_app.models import Agent, Approver, Call, RememberedApproval, Status
from tools_app.models.call import Basis, CallQuerySet, reviewer_groups
from tools_app.models.fields import User
from tools_app.people import scopes
from tools_app.people.sign_on import people
from tools_app.people.tokens import Caller

SCOPE = scopes.APPROVE
MAX_REASON_CHARS = 2000


def has_scope_to_decide(by: Caller | User) -> bool:
    return SCOPE in Caller.of(by).scopes


def may_see(call: Call, user: User) -> bool:
    """Whether the call is `user`'s own, or has been put to one of their groups."""
    return call.user_id == user.pk or _is_in_a_group_asked(call, user)


def may_decide(call: Call, user: User) -> bool:
    """Whether `user` is somebody whose approval the call asks, or asked, for."""
    if call.approver == Approver.REVIEWER:
        return call.user_id != user.pk and _is_in_a_group_asked(call, user)
    return bool(call.user_id == user.pk)


def waiting_for(user: User) -> CallQuerySet:
    """The calls that need this person's answer. One that they have approved may still wait for others."""
    calls = Call.objects.brief().with_status([Status.AWAITING_APPROVAL]).decidable_by(user)
    groups = reviewer_groups(user)
    begun = calls.filter(approver=Approver.REVIEWER, decisions__isnull=False, demands__isnull=False)
    return calls.exclude(pk__in=[call.pk for call in begun if not demands.awaits(call, user, groups)])


def _is_in_a_group_asked(call: Call, user: User) -> bool:
    return bool(call.groups_asked) and not set(call.groups_asked).isdisjoint(reviewer_groups(user))


def must_sign_in(call: Call, user: User) -> bool:
    """Whether `user` would decide for somebody else, and the sign-on provider must first vouch for them again."""
    return call.user_id != user.pk and people.must_sign_in_to_review(user)


def approve(
    call: Call,
    *,
    by: Caller | User,
    reason: str = "",
    remember: bool = False,
    changes: Mapping[str, Any] | None = None,
    edits: int | None = None,
    start: Callable[[Call], None] = dispatch.start,
) -> Call:
    """Approve the call, and start it unless it needs more approvals. Approving again is harmless.

    `changes` corrects inputs, and `edits` is the call's `edits` as the approver saw them. `remember` is ignored
    where it can't apply.
    """
    by = _user_who_decides(by)
    decision = decisions.as_fields(True, by=by, basis=Basis.PERSON, reason=_checked(reason))

    def on_record(moved: Call) -> None:
        if may_remember:
            _remember(moved)
        if moved.status == Status.QUEUED:
            start(moved)

    while True:
        _require_own_wait(call)
        is_waiting = call.status == Status.AWAITING_APPROVAL
        is_a_repeat = decisions.has_approved(call, by) and corrections.are_made(call, changes or {})
        if is_a_repeat and call.status != Status.DENIED and not (is_waiting and may_decide(call, by)):
            return call
        _require_decider(call, by)
        if not is_a_repeat:
            _require_seen(call, edits)
        if not is_waiting:
            is_approved = call.approved and all(demand.is_met for demand in demands.of(call))
            if is_approved and call.status != Status.DENIED and not changes:
                return call
            return _contradicts(call, "approved")
        may_remember = remember and approvals.can_be_remembered(call)
        approval = recording.Approval(by, decision, changes or {}, on_record)
        if not states.expire_if_overdue(call) and recording.record(call, approval):
            return call
        call = _read_again(call)


def deny(call: Call, *, by: Caller | User, reason: str = "") -> Call:
    """Deny the call. Its user may also deny one that waits for their consent. Denying again is harmless."""
    by = _user_who_decides(by)
    decision = decisions.as_fields(False, by=by, basis=Basis.PERSON, reason=_checked(reason))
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


def _require_seen(call: Call, edits: int | None) -> None:
    """Nobody approves inputs that they haven't seen."""
    if (edits or 0) != call.edits:
        detail = "Somebody has corrected its inputs since you saw them, so nothing was approved. Look at them again."
        raise Conflict(detail, code="call_edited")


def _contradicts(call: Call, decision: str) -> Call:
    raise Conflict(f"The call can't be {decision}: its status is {call.status}.")


def _read_again(call: Call) -> Call:
    return Call.objects.light().get(pk=call.pk)


def _checked(reason: str) -> str:
    if len(reason) > MAX_REASON_CHARS or not plain_json.is_plain(reason):
        raise Refusal(f"reason must be text of up to {MAX_REASON_CHARS} characters, with no NUL or lone surrogate.")
    return reason.strip()


def _remember(call: Call) -> None:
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
