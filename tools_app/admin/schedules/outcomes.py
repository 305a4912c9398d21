"""What has come of schedules, in words, for their own pages and for the front page."""

import zoneinfo
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from django.utils import timezone

from tools_app.calls import timing
from tools_app.calls.scheduling import obstacles, times
from tools_app.models import Call, Occurrence, Schedule
from tools_app.models.fields import User
from tools_app.models.schedule import BAD_ENDINGS
from tools_app.people import permissions

SHOWN = 5


@dataclass(frozen=True)
class Outcome:
    label: str
    tint: str  # The status whose colour its badge has.
    detail: str = ""
    is_trouble: bool = False
    call_id: object = None


def with_states(schedules: Any) -> Any:
    return schedules.select_related("state__latest", "user__exulu_owner", "user__exulu_identity")


def needing_attention(user: User) -> dict[str, Any] | None:
    """Those that fail, are skipped or can no longer run. One that a person has paused needs none."""
    if not permissions.may_view(user, Schedule):
        return None
    schedules = list(with_states(Schedule.objects.exclude(paused=True, state__stopped_because="")))
    troubles = [(name, outcome) for name, outcome in of_schedules(schedules).items() if outcome.is_trouble]
    if not troubles:
        return None
    return {"shown": troubles[:SHOWN], "count": len(troubles)}


def of_schedules(schedules: Sequence[Schedule]) -> dict[str, Outcome]:
    """How each stands: what keeps it from running, or else what came of it last."""
    blocked = obstacles.of(schedules)
    calls = _calls(each.state.call_id for each in schedules)
    return {each.pk: _of_schedule(each, blocked.get(each.pk, ""), calls) for each in schedules}


def recent(schedule: Schedule) -> list[tuple[str, Occurrence, Outcome]]:
    occurrences = list(schedule.occurrences.order_by("-pk"))
    calls = _calls(each.call_id for each in occurrences)
    return [(local(each.at, schedule.time_zone), each, _of_occurrence(each, calls)) for each in occurrences]


def plan(cron: str, time_zone: str) -> dict[str, Any]:
    """The expression in words with its next three times, or else what is wrong."""
    problems = times.problems(cron, time_zone)
    if problems:
        return {"problems": list(problems.values())}
    coming = islice(times.after(timezone.now(), cron, time_zone), 3)
    return {"words": times.in_words(cron), "time_zone": time_zone, "times": [local(it, time_zone) for it in coming]}


def local(moment: datetime, time_zone: str) -> str:
    return f"{moment.astimezone(zoneinfo.ZoneInfo(time_zone)):%a %Y-%m-%d %H:%M %Z}"


def _calls(keys: Iterable[Any]) -> dict[Any, Call]:
    return Call.objects.only("status", "error_code").in_bulk([key for key in keys if key])


def _of_schedule(schedule: Schedule, obstacle: str, calls: Mapping[Any, Call]) -> Outcome:
    state = schedule.state
    if state.stopped_because:
        return Outcome("Stopped", "failed", state.stopped_because, is_trouble=True)
    if obstacle:
        return Outcome("Can't run", "failed", obstacle, is_trouble=True)
    if state.due_at and timezone.now() - state.due_at > timing.heartbeat_timeout():
        return Outcome("Overdue", "failed", "No process has taken it up. See the servers' logs.", is_trouble=True)
    if state.latest is None:
        return Outcome("Not run yet", "expired")
    return _of_occurrence(state.latest, calls)


def _of_occurrence(occurrence: Occurrence, calls: Mapping[Any, Call]) -> Outcome:
    """A call's error message is among its contents, so only the code is told here."""
    if occurrence.outcome == Occurrence.Outcome.REFUSED:
        return Outcome("Refused", "failed", occurrence.problem, is_trouble=True)
    call = calls.get(occurrence.call_id)
    if occurrence.outcome == Occurrence.Outcome.SKIPPED:
        detail = "The call before it was unfinished."
        return Outcome("Skipped", "awaiting_approval", detail, is_trouble=True, call_id=call and call.pk)
    if call is None:
        return Outcome("Called", "expired", "The call is no longer kept.")
    return Outcome(call.get_status_display(), call.status, call.error_code, call.status in BAD_ENDINGS, call.pk)
