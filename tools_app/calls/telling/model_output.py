"""What a model is told about a call, in every status. Our own words hold no link and no secret."""

from collections.abc import Mapping
from typing import Any

import httpx2
from django.utils.text import Truncator

from tools_app.calls import timeline
from tools_app.calls.approving import demands
from tools_app.calls.timeline import Kind
from tools_app.definition import config, plain_json
from tools_app.models import Approver, Call, Status

FILES_NAMED = 100
CORRECTIONS_NAMED, VALUE_CHARS = 20, 500

_MAY_HAVE_HAPPENED = "Its action may have happened, in whole or in part. Do not repeat it without checking."
_PARTLY_DONE = "The call as a whole may have done part of its work. Do not repeat it without checking."
_SAY_IT_ALL = ("token_unavailable", "too_deep", "source_unavailable", "state_lost")  # Error codes.
_NOT_AGAIN = "Do not call the tool again for this."


def of(call: Call, limit: int | None = None) -> str:
    """With a `limit` it is cut to about that many characters, but the files are still named."""
    text = _words(call)
    files = _files(call.files or [])
    if limit is not None:
        files = files[: limit // 2]
        limit -= len(files)

    if call.status == Status.SUCCEEDED:
        reply = _source_reply(call)
        is_cut = call.truncated or (limit is not None and len(_joined(reply, text)) > limit)
        text = _joined(reply, _within_max_chars(call, text, is_cut))  # No cut reaches what comes first.
    else:
        text = with_source_reply(text, call)
    text = _joined(corrections(call), text)
    if limit is not None:
        text = cut(text, limit)
    return _joined(text, files)


def corrections(call: Call) -> str:
    """A model that wasn't told would report what it had asked for, or ask for the rest."""
    if not call.corrections:
        return ""
    lines = ["An approver has corrected what was asked for:"]
    for each in call.corrections[-CORRECTIONS_NAMED:]:
        old, new = (Truncator(plain_json.dumps(each[side])).chars(VALUE_CHARS) for side in ("old", "new"))
        where = f" of {each['tool']}" if "tool" in each else ""
        lines.append(f"- {each['input']}{where} is {new}, and not {old}.")
    return "\n".join([*lines, "Only the corrected values count. Tell the user, and do not ask for the difference."])


def why_held(reasons: list[str]) -> str:
    if not reasons:
        return ""
    return f" It is held by a rule: {' '.join(reasons)}"


def with_source_reply(failure: str, call: Call) -> str:
    """The words about a failure, and after them the headers that came with it, such as Retry-After."""
    if call.source_reply and call.source_reply["headers"]:
        return _joined(failure, _source_reply(call))
    return failure


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _source_reply(call: Call) -> str:
    """An ordinary reply, with the status 200 and no header of use, needs no words."""
    reply = call.source_reply
    if not reply:
        return ""
    status = f"HTTP {reply['status']} {httpx2.codes.get_reason_phrase(reply['status'])}".strip()
    lines = []
    if reply["headers"]:
        lines.append(f"The source answered {status}, with these headers:")
        lines += [f"{name}: {value}" for name, value in reply["headers"].items()]
    elif reply["status"] != 200 or call.result == "":
        lines.append(f"The source answered {status}.")
    if reply["cut"]:
        lines.append("The reply was too long, and only its start was read.")
    lines += [f"Left out of the reply: {each}." for each in reply.get("left_out", ())]
    return "\n".join(lines)


def max_chars(call: Call) -> int | None:
    """How much of the result a model is shown, if an administrator has set that."""
    return (call.shaping or {}).get("max_chars")


def is_shortened(call: Call) -> bool:
    """Whether its result and its items together are more than a model may be shown."""
    limit = max_chars(call)
    return limit is not None and len(call.result or "") + len(plain_json.dumps(call.items)) > limit


def _within_max_chars(call: Call, text: str, is_cut: bool) -> str:
    limit = max_chars(call)
    if limit is None or len(text) <= limit or not (call.result or call.items):
        return _joined(_short_fields(call, is_cut), text)
    short = _short_fields(call, is_cut=True)
    if len(short) > limit // 2:
        short = ""
    return _joined(short, cut(text, limit - len(short)))


def _short_fields(call: Call, is_cut: bool) -> str:
    if is_cut and call.short_fields:
        return f"The reply is long. Its short fields are: {plain_json.dumps(call.short_fields)}"
    return ""


def _words(call: Call) -> str:
    match call.status:
        case Status.SUCCEEDED:
            return _result(call)
        case Status.FAILED:
            return _failure(call)
        case Status.DENIED:
            advice = "Do not try it again unless the user asks."
            return f"The call was denied{because(call.reason)}. {_effect(call)} {advice}"
        case Status.CANCELLED:
            return f"The call was cancelled. {_effect(call)}"
        case Status.EXPIRED:
            return f"The call waited too long and expired. {_effect(call)}"
        case Status.QUEUED:
            return f"The call is queued as job {call.pk}. {_NOT_AGAIN}"
        case Status.RUNNING:
            return f"The call is still running as job {call.pk}. {_NOT_AGAIN}"
    return f"{_wait(call)} {_NOT_AGAIN}{why_held(_reasons(call))}"


def _reasons(call: Call) -> list[str]:
    if call.blocked_on:
        return list(call.blocked_on["action"].get("reasons", ()))
    if call.status == Status.AWAITING_APPROVAL:
        return demands.reasons(call)
    return []


def because(reason: str) -> str:
    return f" because: {reason.rstrip('.')}" if reason else ""


def _effect(call: Call) -> str:
    return _MAY_HAVE_HAPPENED if call.started_at else "It did not run."


def _failure(call: Call) -> str:
    if call.error_code == "tool_error":
        return f"The call failed: {cut(call.error_message, max_chars(call) or len(call.error_message))}"
    if call.error_code in _SAY_IT_ALL or not call.started_at:
        return f"The call failed: {call.error_message}"
    if call.error_code in ("result_unwritable", "result_withheld"):
        return f"{call.error_message} What it has done stays done. Do not repeat the call to get the result."
    if call.error_code == "step_failed":  # Its message ends with what became of the step.
        return f"The call failed: {call.error_message} {_PARTLY_DONE}"
    return f"The call failed: {call.error_message} {_MAY_HAVE_HAPPENED}"


def _wait(call: Call) -> str:
    if call.blocked_on:
        return f"{_pause(call.blocked_on)} The call will then go on by itself."

    if call.status == Status.AWAITING_APPROVAL:
        need = approval_needed(call.approver, demands.progress(call))
        if call.started_at:
            return f"The call has begun, and waits for {need} to go on by itself."
        return f"The call has not run: it waits for {need}, and will then run by itself."

    cause = ""
    need = "connect their account"
    if call.wanted_key:
        where = "on our page"
        if call.external_user_id:
            where = "in their application"
        need = f"enter their key {where}, never in this chat"
        if timeline.ends_with(call.timeline, Kind.KEY_REJECTED):
            cause = "The service rejected the user's key. "
    elif call.wanted_scopes:
        need = "allow more on their account"
    return f"{cause}The call waits for the user to {need}, and will then run by itself."


def _pause(blocked_on: Mapping[str, Any]) -> str:
    """What a paused call waits for."""
    action = blocked_on["action"]
    if action["type"] == "approval":
        need = approval_needed(action["approver"], action.get("approvals"))
    elif "key" in action:
        need = "the user to enter their key, never in this chat"
    else:
        need = "the user to connect their account"

    if "step" not in blocked_on:
        return f"The call is under way, and what it has done so far stays done. A call that it made waits for {need}."
    if action["call"] != blocked_on["call"]:  # The step has begun, and it is one of its own calls that waits.
        return f"The call is under way, and its step {blocked_on['step']} waits for {need}."
    return f"The call is under way, and its step {blocked_on['step']} has not run: that waits for {need}."


def approval_needed(approver: str, approvals: Mapping[str, int] | None) -> str:
    if approver == Approver.REVIEWER and approvals and approvals["needed"] > 1:
        return f"{approvals['needed']} reviewers' approvals, of which it has {approvals['given']}"
    if approver == Approver.REVIEWER:
        return "a reviewer's approval"
    return "the user's approval"


def cut(text: str, limit: int, *, already: bool = False) -> str:
    if len(text) <= limit and not already:
        return text
    return f"{text[:limit]}\n[The result is cut off here. The rest was too long to show.]"


def _result(call: Call) -> str:
    text = call.result or ("" if call.items is None else plain_json.dumps(call.items))
    if text:
        return cut(
            text, config.current().max_reply_chars, already=call.truncated or (call.items_truncated and not call.result)
        )
    if call.job:
        return f"The tool started job {call.job}."
    if call.files or _source_reply(call):
        return ""
    return "The tool finished and gave no result."


def _files(files: list[dict[str, Any]]) -> str:
    if not files:
        return ""
    if len(files) > FILES_NAMED:
        more = [f"And {len(files) - FILES_NAMED} more."]
    else:
        more = []
    lead = "The tool gave these files. To hand one to a tool, give its id."
    return "\n".join([lead, *(f"- {of_file(each)}" for each in files[:FILES_NAMED]), *more])


def of_file(file: Mapping[str, Any]) -> str:
    """The name is in quotes, so that it can't pass for our own words."""
    return f"{plain_json.dumps(file['name'])} ({file['media_type']}, {file['size']:,} bytes), id {file['id']}"
