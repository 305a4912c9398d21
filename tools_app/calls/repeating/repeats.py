"""Recognises a request that repeats an earlier one, so that it gets the earlier call and nothing runs twice.

A request is a repeat if it has the same idempotency key, or if an identical call still waits for a person. Calls are
identical if they have the same `fingerprint`. `twins.py` adds the rule for clients that have no call ids.
"""

from tools_app.calls import states
from tools_app.calls.checking.outdated import TOOL_CHANGED, Terms, ToolChanged, is_made_for
from tools_app.calls.order import keyed
from tools_app.definition.errors import Conflict
from tools_app.models import Call, Status
from tools_app.models.call import WAITING


def with_same_key(call: Call) -> Call | None:
    with_a_key = Call.objects.light().filter(idempotency_key__gt="")  # This condition lets the partial index be used.
    return with_a_key.filter(user=call.user_id, idempotency_key=call.idempotency_key).first()


def already_waiting(call: Call) -> Call | None:
    twins = Call.objects.light().unfinished().filter(user=call.user_id, fingerprint=call.fingerprint, step=None)
    for twin in twins.filter(status__in=WAITING):
        if not fail_if_outdated(twin, call) and not states.expire_if_overdue(twin):
            return twin
    return None


def require_no_retry_has_run(call: Call) -> None:
    """A retry joins a call that waits, unless a rule or a policy has changed so that the retry needs no approval."""
    if call.started_at or call.idempotency_key or call.step or not call.decided_at:
        return
    meanwhile = Call.objects.filter(user=call.user_id, created_at__gt=call.created_at, created_at__lt=call.decided_at)
    identical = meanwhile.filter(fingerprint=call.fingerprint, origin=call.origin, idempotency_key="", step=None)
    retry = identical.filter(decided_at=None).exclude(started_at=None, finished_at__isnull=False).values("pk").first()
    if retry:
        raise Conflict(f"While it waited, the same request was made again as call {retry['pk']}.", code="repeated")


def fail_if_outdated(earlier: Call, call: Call) -> bool:
    """End a call that waits although it could never run, because its tool or its fixed inputs have changed."""
    if not earlier.is_waiting or earlier.started_at or is_made_for(earlier, Terms.of(call)):
        return False
    return states.move(earlier, Status.FAILED, **states.failure(ToolChanged.code, f"It was not run. {TOOL_CHANGED}"))


def made_at_the_same_moment(call: Call) -> Call | None:
    """The call whose row got there first, after a unique constraint has refused this one's."""
    if call.step:
        return Call.objects.steps_of(call.parent_id).filter(step=call.step).first()
    if call.idempotency_key:
        return with_same_key(call)
    twins = Call.objects.light().filter(user=call.user_id, fingerprint=call.fingerprint)
    return twins.order_by("created_at").last() if call.joinable else None


def is_same_request(fingerprint: str, other: str) -> bool:
    """One fingerprint may be keyed and the other not, if an input has become a secret in between."""
    return fingerprint in (other, keyed(other)) or keyed(fingerprint) == other


def confirmed(earlier: Call, call: Call) -> Call:
    """Return `earlier` if it asks for the same thing as `call`. An idempotency key alone doesn't prove that."""
    if not is_same_request(earlier.fingerprint, call.fingerprint):
        raise Conflict("This Idempotency-Key was already used for another request.", code="idempotency_conflict")
    return earlier
