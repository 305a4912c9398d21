"""What a model is told about a call, in every status. Our own words hold no link and no secret."""

from collections.abc import Mapping
from typing import Any

from tools_app.definition import config, plain_json
from tools_app.models import Approver, Call, Status

FILES_NAMED = 100

_MAY_HAVE_HAPPENED = "Its action may have happened, in whole or in part. Do not repeat it without checking."
_PARTLY_DONE = "The call as a whole may have done part of its work. Do not repeat it without checking."
_SAY_IT_ALL = ("tool_error", "token_unavailable", "too_deep", "source_unavailable", "state_lost")  # Error codes.
_NOT_AGAIN = "Do not call the tool again for this."


def of(call: Call, limit: int | None = None) -> str:
    """With a `limit` it is cut to about that many characters, but the files are still named."""
    files = _files(call.files or [])[: limit and limit // 2]
    text = _words(call) if limit is None else cut(_words(call), limit - len(files))
    return "\n\n".join(filter(None, [text, files]))


def _words(call: Call) -> str:
    match call.status:
        case Status.SUCCEEDED:
            return _result(call)
        case Status.FAILED if call.error_code in _SAY_IT_ALL or not call.started_at:
            return f"The call failed: {call.error_message}"
        case Status.FAILED if call.error_code == "result_unwritable":
            return f"{call.error_message} What it has done stays done. Do not repeat the call to get the result."
        case Status.FAILED if call.error_code == "step_failed":  # Its message ends with what became of the step.
            return f"The call failed: {call.error_message} {_PARTLY_DONE}"
        case Status.FAILED:
            return f"The call failed: {call.error_message} {_MAY_HAVE_HAPPENED}"
        case Status.DENIED:
            because = f" because: {call.reason.rstrip('.')}" if call.reason else ""
            effect = _MAY_HAVE_HAPPENED if call.started_at else "It did not run."
            return f"The call was denied{because}. {effect} Do not try it again unless the user asks."
        case Status.CANCELLED | Status.EXPIRED:
            ended = "was cancelled" if call.status == Status.CANCELLED else "waited too long and expired"
            return f"The call {ended}. {_MAY_HAVE_HAPPENED if call.started_at else 'It did not run.'}"
        case Status.AWAITING_APPROVAL | Status.AWAITING_AUTHORIZATION if "step" in (call.blocked_on or ()):
            return f"{step_in_words(call)} The call will then go on by itself. {_NOT_AGAIN}"
        case Status.AWAITING_APPROVAL:
            whose = (
                "a reviewer's"
                if (call.blocked_on["action"]["approver"] if call.blocked_on else call.approver) == Approver.REVIEWER
                else "the user's"
            )
            if call.started_at and not call.blocked_on:
                return f"The call has begun, and waits for {whose} approval to go on by itself. {_NOT_AGAIN}"
            return f"The call has not run: it waits for {whose} approval, and will then run by itself. {_NOT_AGAIN}"
        case Status.AWAITING_AUTHORIZATION:
            where = "in their application" if call.external_user_id else "on our page"
            step = f"enter their key {where}, never in this chat" if call.wanted_key else "connect their account"
            return f"The call waits for the user to {step}, and will then run by itself. {_NOT_AGAIN}"
    state = "is queued" if call.status == Status.QUEUED else "is still running"
    return f"The call {state} as job {call.pk}. {_NOT_AGAIN}"


def step_in_words(call: Call) -> str:
    """What a paused call's step waits for."""
    action, number = call.blocked_on["action"], call.blocked_on["step"]
    if action["type"] == "approval":
        need = "a reviewer's approval" if action["approver"] == Approver.REVIEWER else "the user's approval"
    else:
        need = (
            "the user to enter their key, never in this chat"
            if "key" in action
            else "the user to connect their account"
        )
    if action["call"] != call.blocked_on["call"]:  # The step has begun, and it is one of its own calls that waits.
        return f"The call is under way, and its step {number} waits for {need}."
    return f"The call is under way, and its step {number} has not run: that waits for {need}."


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
    return "" if call.files else "The tool finished and gave no result."


def _files(files: list[dict[str, Any]]) -> str:
    if not files:
        return ""
    more = [f"And {len(files) - FILES_NAMED} more."] if len(files) > FILES_NAMED else []
    lead = "The tool gave these files. To hand one to a tool, give its id."
    return "\n".join([lead, *(f"- {of_file(each)}" for each in files[:FILES_NAMED]), *more])


def of_file(file: Mapping[str, Any]) -> str:
    """The name is in quotes, so that it can't pass for our own words."""
    return f"{plain_json.dumps(file['name'])} ({file['media_type']}, {file['size']:,} bytes), id {file['id']}"
