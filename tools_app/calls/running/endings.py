"""How a run can end, and the state that each ending leads to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from tools_app.calls import states, timeline, timing
from tools_app.calls.timeline import NO_FACT, Fact, Kind
from tools_app.credentials import kinds
from tools_app.definition.tool import Credential, ExuluTool
from tools_app.definition.user_key import UserKey
from tools_app.models import Call, Status

RETRIED = ("interrupted", "tool_crashed")
MAX_RESUMPTIONS = 20  # A tool that kills its own process would otherwise do so for ever.
MAX_WAITS_FOR_A_SOURCE = 100  # Together they last 14 hours.


@dataclass(frozen=True)
class Ending:
    status: Status
    fields: dict[str, Any]
    fact: Fact = NO_FACT


class Paused(Exception):
    """Raised inside a tool to pause its call. See `pausing`."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def failed(code: str, message: str, traceback: str = "") -> Ending:
    return Ending(Status.FAILED, states.failure(code, message, traceback))


def interrupted() -> Ending:
    return failed("interrupted", "The process that ran the tool stopped before the tool had finished.")


def needs_consent(call: Call, credential: Credential, scopes: Sequence[str], *, has_steps: bool) -> Ending:
    """The call must wait for consent again. The tool did nothing, so a first attempt counts as never started."""
    is_first = not (call.retries_used or has_steps)
    fields = {**kinds.asking_for(credential), "started_at": None if is_first else call.started_at}
    fact = Fact(Kind.CONNECTION_LOST)
    if scopes:
        fields["wanted_scopes"] = list(dict.fromkeys([*(call.wanted_scopes or ()), *scopes]))
        fact = Fact(Kind.NEEDS_SCOPES, {"scopes": " ".join(scopes)})
    elif isinstance(credential, UserKey):
        fact = Fact(Kind.KEY_REJECTED)
    return Ending(Status.AWAITING_AUTHORIZATION, fields, fact)


def waits_for_its_source(call: Call) -> Ending:
    """The source did nothing, so the call counts as never started. Each wait is longer than the one before."""
    waits = timeline.count(call.timeline, Kind.SOURCE_FAILING) + 1
    fields = {"not_before": timezone.now() + waits * timing.heartbeat(), "started_at": None}
    return Ending(Status.QUEUED, fields, Fact(Kind.SOURCE_FAILING))


def with_retries(ending: Ending, call: Call, tool: ExuluTool | None) -> Ending:
    """Turn a crash into a return to the queue, if the tool is resumable, or allows retries and has some left."""
    if tool is None:
        return ending
    code = ending.fields.get("error_code")

    is_resumable = code == "interrupted" and tool.resumable
    if is_resumable and timeline.count(call.timeline, Kind.RESUMED) < MAX_RESUMPTIONS:
        return Ending(Status.QUEUED, {"due_at": timezone.now()}, Fact(Kind.RESUMED))

    if code not in RETRIED or call.retries_used >= tool.retries:
        return ending
    number = call.retries_used + 1
    fields = {
        "retries_used": number,
        "not_before": timezone.now() + timing.backoff(call.retries_used),
        "traceback": ending.fields["traceback"],
    }
    return Ending(Status.QUEUED, fields, Fact(Kind.RETRY, {"number": number, "retries": tool.retries, "code": code}))
