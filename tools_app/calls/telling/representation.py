"""A call as its readers get it: as JSON for clients, and as an `Outcome` for Python code."""

from datetime import datetime
from typing import Any

from tools_app.calls import decide, timeline
from tools_app.calls.approving import approvals, decisions, demands
from tools_app.calls.running import values
from tools_app.calls.telling import model_output
from tools_app.definition.config import page_url
from tools_app.definition.results import Outcome
from tools_app.files import store
from tools_app.models import Approver, Call, Status
from tools_app.people.tokens import Caller


def as_json(call: Call, viewer: Caller) -> dict[str, Any]:
    """The call for its user, or for a reviewer, who isn't shown the outcome. It makes no query."""
    own = call.user_id == viewer.user.pk
    action = _action(call, own)
    if action and action["type"] == "approval":
        is_asked = not call.blocked_on and own == (call.approver == Approver.USER)
        is_asked = is_asked and not decisions.has_approved(call, viewer.user)
        is_able = decide.has_scope_to_decide(viewer) and not decide.must_sign_in(call, viewer.user)
        action["can_decide"] = is_asked and is_able
    return {
        "id": str(call.pk),
        "agent": call.agent_id,
        "tool": call.tool_id,
        "user": call.username or None,
        "external_user_id": call.external_user_id or None,
        "status": call.status,
        "inputs": call.inputs,
        "fixed_inputs": [".".join(path) for path, _ in call.fixed or ()],
        "edits": call.edits,
        "original_inputs": call.original_inputs,
        "rules": call.rules or [],
        **(_results(call) if own else _WITHHELD),
        "action": action,
        "decision": _decision(call),
        "decisions": [_listed(each) for each in decisions.of(call)],
        "conversation": call.conversation or None,
        "idempotency_key": call.idempotency_key or None,
        "parent": str(call.parent_id) if call.parent_id else None,
        "step": call.step,
        "created_at": as_time(call.created_at),
        "started_at": as_time(call.started_at),
        "finished_at": as_time(call.finished_at),
    }


def as_outcome(call: Call) -> Outcome:
    return Outcome(
        result=call.full_result,
        job=_job(call),
        items=values.as_items(call.full_items),
        files=[store.as_file(each) for each in call.files or ()],
        call_id=str(call.pk),
        status=call.status,
        action=_action(call, own=True),
        error=_error(call),
        model_output=model_output.of(call),
        rules=call.rules or [],
        corrections=call.corrections or [],
        source_reply=call.source_reply,
    )


_WITHHELD = {
    **dict.fromkeys(("result", "items", "job", "progress", "error", "source_reply")),
    "files": (),
    "truncated": False,
    "items_truncated": False,
    "progress_truncated": False,
    "model_output": "Only the call's user sees its outcome.",
}


def _results(call: Call) -> dict[str, Any]:
    return {
        "result": call.result,
        "truncated": call.truncated,
        "items": call.items,
        "items_truncated": call.items_truncated,
        "files": [store.as_json(each) for each in call.files or ()],
        "job": _job(call),
        "progress": call.progress,
        "progress_truncated": call.progress_truncated,
        "error": _error(call),
        "source_reply": call.source_reply,
        "model_output": model_output.of(call),
    }


def _job(call: Call) -> str | None:
    return call.job or (str(call.pk) if call.background else None)


def _error(call: Call) -> dict[str, str] | None:
    if call.error_code:
        return {"code": call.error_code, "message": call.error_message}
    return None


def action_for_user(call: Call) -> dict[str, Any] | None:
    return _action(call, own=True)


def action_for_parent(child: Call) -> dict[str, Any]:
    """The action that a paused call shows: that of the nested call, however deep, which a person must answer."""
    return {"call": str(child.pk), **(_action(child, own=True) or {})}


def for_news(call: Call) -> dict[str, Any]:
    """What a webhook is told of a call besides its status and action. It never gets inputs or results."""
    return {
        "id": str(call.pk),
        "agent": call.agent_id,
        "tool": call.tool_id,
        "user": call.username or None,
        "external_user_id": call.external_user_id or None,
        "parent": str(call.parent_id) if call.parent_id else None,
        "rules": call.rules or [],
    }


def action_for_news(call: Call) -> dict[str, Any] | None:
    """The action as the person sees it who must answer."""
    is_for_reviewers = call.status == Status.AWAITING_APPROVAL and call.approver == Approver.REVIEWER
    action = _action(call, own=bool(call.blocked_on) or not is_for_reviewers)
    if action and call.blocked_on and action.get("approver") == Approver.REVIEWER:
        action["url"] = page_url("call", action["call"])
    return action


def _action(call: Call, own: bool) -> dict[str, Any] | None:
    if not call.is_waiting:
        return None
    if call.blocked_on:
        return dict(call.blocked_on["action"]) if own else None
    if call.status == Status.AWAITING_AUTHORIZATION:
        return _authorization(call, own)
    return _approval(call, own)


def _authorization(call: Call, own: bool) -> dict[str, Any]:
    action: dict[str, Any] = {"type": "authorization", "url": None}
    action |= {"expires_at": as_time(call.expires_at), "provider": call.provider}
    # An application's own user has no login here, so their application must ask them for a key.
    if own and not (call.wanted_key and call.external_user_id):
        action["url"] = page_url("consent", call.pk)
    if call.wanted_key:
        action["key"] = dict(call.wanted_key)
        if timeline.ends_with(call.timeline, timeline.Kind.KEY_REJECTED):
            action["key"]["rejected"] = True
    return action


def _approval(call: Call, own: bool) -> dict[str, Any]:
    has_login = not (own and call.external_user_id)  # An application's own user has none, and so gets no link.
    return {
        "type": "approval",
        "url": page_url("call", call.pk) if has_login else None,
        "expires_at": as_time(call.expires_at),
        "approver": call.approver,
        "can_remember": approvals.can_be_remembered(call),
        "reasons": demands.reasons(call),
        "approvals": demands.progress(call),
    }


def _decision(call: Call) -> dict[str, Any] | None:
    if call.approved is None:
        return None
    return _listed(decisions.of(call)[-1])


def _listed(decision: decisions.Decision) -> dict[str, Any]:
    return {
        "by": decision.by or None,
        "at": as_time(decision.time),
        "reason": decision.reason or None,
        "approved": decision.approved,
        "basis": decision.basis,
    }


def as_time(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None
