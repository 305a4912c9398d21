"""What has become of a call, in a sentence or two for a person. `model_output.py` says it to a model."""

from django.template.defaultfilters import pluralize

from tools_app.calls import timeline
from tools_app.calls.approving import demands
from tools_app.models import Approver, Call, Status

MAY_HAVE_HAPPENED = "It had already started, so its action may have happened, in whole or in part."

# The messages of these errors are written for a model or a program, and tell it what to do next.
_CAUSES = {
    "invalid_inputs": "Its inputs are not valid for the tool as it is now.",
    "not_allowed": "Its user may not use the tool any more.",
    "not_configured": "The tool lacks a setting, which an administrator must fill in.",
    "needs_person": "It needs a person's answer, and no person is behind it.",
    "quota_exceeded": "Its user's quota for the tool is used up.",
    "repeated": "The same request was made again while it waited, and that one needed no approval.",
    "tool_changed": "The tool or its settings changed while it waited, so it must be asked for again.",
    "tool_missing": "No server has the tool.",
    "tool_crashed": "The tool crashed. An administrator can see why.",
    "timeout": "The tool took too long.",
    "interrupted": "The server that ran it stopped.",
    "restored": "The platform was restored from a backup.",
    "step_failed": "One of its steps did not succeed.",
    "replay_mismatch": "The tool asked for other steps than before.",
    "outcome_unknown": "The service was asked, and gave no usable answer.",
    "state_lost": "The service had lost what earlier calls set up, so nothing was sent to it.",
}
_NOTHING_WAS_DONE = ("state_lost",)


def in_words(call: Call, *, is_own: bool, can_decide: bool) -> str:
    match call.status:
        case Status.SUCCEEDED:
            return "It ran."
        case Status.FAILED:
            return _failure(call, is_own=is_own)
        case Status.CANCELLED:
            return cancelled(call)
        case Status.EXPIRED:
            return f"It waited too long. {_effect(call)}"
        case Status.DENIED:
            return _effect(call)
        case _ if "step" in (call.blocked_on or ()):
            return f"It waits for its step {call.blocked_on['step']}."
        case Status.AWAITING_AUTHORIZATION if call.wanted_key:
            who = "you" if is_own else "its user"
            if timeline.ends_with(call.timeline, timeline.Kind.KEY_REJECTED):
                return f"{call.provider} rejected the key. The call waits for {who} to enter another."
            return f"It waits for {who} to enter a key for {call.provider}."
        case Status.AWAITING_AUTHORIZATION:
            return "It waits for an account to be connected."
        case Status.AWAITING_APPROVAL if call.blocked_on:
            return "It waits for the approval of a call that it made."
        case Status.AWAITING_APPROVAL if can_decide:
            return "It waits for your approval."
        case Status.AWAITING_APPROVAL if call.approver == Approver.REVIEWER:
            return _waits_for_reviewers(call)
        case Status.AWAITING_APPROVAL:
            return "It waits for its user."
        case Status.QUEUED:
            return "It has yet to start."
    return "It is running."


def _waits_for_reviewers(call: Call) -> str:
    progress = demands.progress_of(demands.in_play_now(call))
    left = progress["needed"] - progress["given"]
    if progress["given"]:
        return f"It waits for {left} more reviewer{pluralize(left)}."
    if left > 1:
        return f"It waits for {left} reviewers."
    return "It waits for a reviewer."


def cancelled(call: Call) -> str:
    return f"The call is cancelled. {_effect(call)}"


def _failure(call: Call, *, is_own: bool) -> str:
    cause = _CAUSES.get(call.error_code)
    if call.error_code == "restored":  # The backup may be older than the call's start.
        return f"{cause} Its action may have happened."
    if call.error_code == "rule_denied":  # Its message is the administrator's, and is for anybody.
        return call.error_message
    if not call.started_at:
        return f"It did not run. {cause}" if cause else call.error_message
    if call.error_code == "result_withheld":  # A reviewer who read "It failed" might have it done again.
        return "It ran, and what it has done stays done. Its result is withheld by the tool's settings."
    if not is_own:  # How a tool failed, like its result, is only for the call's user.
        return "It failed."
    if cause is None:
        return f"It failed. {call.error_message}"
    if call.error_code in _NOTHING_WAS_DONE:
        return f"It failed. {cause}"
    return f"It failed. {cause} {MAY_HAVE_HAPPENED}"


def _effect(call: Call) -> str:
    return MAY_HAVE_HAPPENED if call.started_at else "It did not run."
