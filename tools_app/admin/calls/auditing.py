"""The audit export of what the call search finds."""

import itertools
from collections.abc import AsyncGenerator
from datetime import datetime, time

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone

from tools_app.admin.calls.call_search import CallSearch, statuses_named
from tools_app.admin.calls.listing import users_named
from tools_app.admin.calls.refusals import RefusalSearch
from tools_app.audit import exporting
from tools_app.audit.entries import Selection
from tools_app.models import Call, RefusedCall
from tools_app.runtime import database, streaming

MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8"}


def response(request: HttpRequest, search: CallSearch, format: str) -> HttpResponseBase:
    """`search` must be valid."""
    asked = {name: search.data[name] for name in search.changed_data}
    # An erasure finds the entry by these, even if the person has another name or no account by then.
    people = {name for word in search.cleaned_data["q"] if word for name in users_named(word).values()}
    if people:
        asked["people"] = sorted(people)
    text = exporting.export(_selection(request, search), format, asked=asked)
    pieces = itertools.chain(["\ufeff"] if format == "csv" else [], text)  # Excel needs the mark to read UTF-8.

    async def chunks() -> AsyncGenerator[bytes, None]:
        while (piece := await database.query(next, pieces, None)) is not None:
            yield piece.encode()

    headers = {
        "Content-Type": MEDIA_TYPES[format],
        "Content-Disposition": f'attachment; filename="audit-{_days(search)}.{format}"',
        "X-Accel-Buffering": "no",
    }
    return streaming.response(request, chunks, headers)


def _days(search: CallSearch) -> str:
    since, until = search.cleaned_data["since"], search.cleaned_data["until"]
    if since:
        return f"{since}-to-{until or timezone.localdate()}"
    if until:
        return f"up-to-{until}"
    return str(timezone.localdate())


def _selection(request: HttpRequest, search: CallSearch) -> Selection:
    """A refusal has no status, and a change no tool or caller. So a search by those leaves them out."""
    refusals, asked = RefusalSearch(search.data), search.cleaned_data
    since, until = (
        asked[name] and timezone.make_aware(datetime.combine(asked[name], clock))
        for name, clock in (("since", time.min), ("until", time.max))
    )
    is_by_status = asked["status"] or any(map(statuses_named, asked["q"]))
    has_refusals = not (is_by_status or asked["day"]) and refusals.is_valid()
    return Selection(
        since=None if asked["day"] else since,  # A call that ended on those days may have been made earlier.
        until=min(until or timezone.now(), timezone.now()),
        reader=request.user,
        calls=search.narrow(Call.objects.all()),
        refusals=refusals.narrow(RefusedCall.objects.all()) if has_refusals else RefusedCall.objects.none(),
        with_changes=search.is_only_by_days,
    )
