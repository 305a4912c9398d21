"""Writes one person's approval, with any correction, and moves the call on to whoever or whatever comes next."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from tools_app.calls import gate, states
from tools_app.calls.approving import corrections, decisions
from tools_app.calls.approving.corrections import Correction
from tools_app.calls.checking import rules
from tools_app.calls.timeline import Fact, Kind
from tools_app.definition.errors import Conflict, NotFound
from tools_app.models import Call, Status
from tools_app.models.fields import User

_FOR_LATER = ("settings_used", "provider", "wanted_key")  # The claim writes these, when it judges the call again.


@dataclass(frozen=True)
class Approval:
    by: User
    decision: dict[str, Any]  # The call's columns for it.
    changes: Mapping[str, Any]
    on_record: Callable[[Call], None]  # It is called with the moved call, inside the transaction.


def record(call: Call, approval: Approval) -> bool:
    """Returns False if the call has moved since it was read. A correction that is refused changes nothing."""
    if not (call.demands or approval.changes):
        return _move(call, approval, Status.QUEUED, Kind.APPROVED, {})
    whole = Call.objects.filter(pk=call.pk, version=call.version).first()
    if whole is None:
        return False
    if approval.changes:
        try:
            setup = gate.setup_for(whole, gate.tool_of(whole))
        except NotFound:
            raise Conflict("The call can't be corrected, because its user may not use the tool any more.") from None
        correction = corrections.of(whole, setup, approval.changes)
        if correction:
            draft = _as_approved(whole, approval, correction.fields)
            return _correct(call, approval, correction, gate.examine(draft, setup, correction.stored))

    # If more approvals are needed, the call must go on waiting without a break, or the next could be missed.
    verdict = gate.examine_again(_as_approved(whole, approval, {}))
    if verdict.status != Status.AWAITING_APPROVAL:
        met = {name: value for name, value in verdict.fields.items() if name == "demands"}
        return _move(call, approval, Status.QUEUED, Kind.APPROVED, met)
    if decisions.has_approved(call, approval.by):
        return True
    is_moved = _move(call, approval, Status.AWAITING_APPROVAL, Kind.APPROVED, verdict.fields)
    if is_moved:
        rules.note(verdict.applied)
    return is_moved


def _as_approved(call: Call, approval: Approval, fields: dict[str, Any]) -> Call:
    """A copy to judge, in which the approval has been given."""
    fields = fields | approval.decision
    draft = copy.copy(call)
    vars(draft).update(fields | decisions.changes_to_list(call, fields))
    return draft


def _correct(call: Call, approval: Approval, correction: Correction, verdict: gate.Verdict) -> bool:
    if verdict.status == Status.FAILED:
        raise Conflict("The tool crashed while checking the corrected inputs, so nothing was changed.")
    corrections.require_no_default(correction, verdict.fields.get("resolved"))
    with transaction.atomic():
        if not states.lock(call):
            return False
        corrections.tell_parents(call, correction)  # Everybody locks calls before sums.
        if verdict.count:
            verdict = verdict.count()
        status = Status.QUEUED
        if verdict.status == Status.AWAITING_APPROVAL:
            status = Status.AWAITING_APPROVAL
        judged = {name: value for name, value in verdict.fields.items() if name not in _FOR_LATER}
        _move(call, approval, status, Kind.CORRECTED, correction.fields | judged)
    rules.note(verdict.applied)
    return True


@transaction.atomic
def _move(call: Call, approval: Approval, status: Status, kind: Kind, fields: dict[str, Any]) -> bool:
    is_moved = states.move(call, status, Fact.by(approval.by, kind), **(fields | approval.decision))
    if is_moved:
        approval.on_record(call)
    return is_moved
