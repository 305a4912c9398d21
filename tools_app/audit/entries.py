"""The record as one list in the order of time: calls, refusals, changes of configuration, exports and erasures.

Each kind is read in batches that hold no cursor or transaction open, so a slow reader holds up nothing.
"""

import heapq
import itertools
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce, Length
from django.utils import timezone

from tools_app.calls import refusals, timeline
from tools_app.models import AuditEvent, Call, RefusedCall
from tools_app.models.fields import User
from tools_app.setup.history import changes, versions
from tools_app.setup.history.differences import Differences

Entry = dict[str, Any]

BATCH = 2000
BATCH_CHARS = 2_000_000  # Calls with large contents are read a few at a time.

_OF_A_CALL = {
    "time": "created_at",
    "id": "id",
    "user": "username",
    "external_user_id": "external_user_id",
    "agent": "agent_id",
    "tool": "tool_id",
    **{name: name for name in ("origin", "status")},
    "code": "error_code",
    "parent": "parent_id",
    **{name: name for name in ("request_id", "started_at", "finished_at", "approver", "approved", "basis")},
    "decided_by": "decided_by_name",
    "decided_at": "decided_at",
}
_CONTENTS = ("reason", "conversation", "inputs", "result", "items", "files", "error_message", "timeline")
FIELDS = ("type", *_OF_A_CALL, *_CONTENTS, "action", "object", "details")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What to export. A `reader` gets only what the admin would show them, and the operator, who has none, gets all."""

    since: datetime | None = None
    until: datetime = field(default_factory=timezone.now)
    username: str = ""  # Only what this person asked for, decided or changed.
    reader: User | None = None
    with_contents: bool = True
    calls: QuerySet[Call] = field(default_factory=Call.objects.all)
    refusals: QuerySet[RefusedCall] = field(default_factory=RefusedCall.objects.all)
    with_changes: bool = True

    def may(self, permission: str) -> bool:
        return self.reader is None or bool(self.reader.has_perm(permission))

    def may_view(self, model: Any) -> bool:
        options = model._meta
        return any(self.may(f"{options.app_label}.{action}_{options.model_name}") for action in ("view", "change"))

    @property
    def shows_contents(self) -> bool:
        return self.with_contents and self.may("tools_app.view_call_contents")


def of(selection: Selection) -> Iterator[Entry]:
    kinds = [_calls(selection), _refusals(selection)]
    if selection.with_changes:
        kinds += [*(_changes(selection, model) for model in changes.MODELS), _admin_log(selection), _events(selection)]
    return heapq.merge(*kinds, key=operator.itemgetter("time"))


def _batches(rows: Any, column: str, selection: Selection, *names: str) -> Iterator[list[dict[str, Any]]]:
    """The rows' values by the time in `column`. Each batch starts where the last one ended."""
    rows = rows.filter(**{f"{column}__lte": selection.until}).order_by(column, "pk").values("pk", column, *names)
    rest = rows.filter(**{f"{column}__gte": selection.since or datetime.min.replace(year=1970, tzinfo=UTC)})
    while batch := list(rest[:BATCH]):
        time, key = batch[-1][column], batch[-1]["pk"]
        rest = rows.filter(**{f"{column}__gte": time}).exclude(**{column: time, "pk__lte": key})
        yield batch


def _named(selection: Selection, user: str) -> Q:
    """The condition that the relation `user` is the selection's person, under their present name."""
    return Q(**{f"{user}__{get_user_model().USERNAME_FIELD}": selection.username})


def _calls(selection: Selection) -> Iterator[Entry]:
    if selection.may_view(Call):
        calls = selection.calls
    else:
        calls = Call.objects.none()
    name = selection.username
    if name:
        by_name = Q(username=name) | Q(external_user_id=name) | Q(decided_by_name=name)
        calls = calls.filter(by_name | _named(selection, "user") | _named(selection, "decided_by"))
    columns = [column for column in _OF_A_CALL.values() if column != "created_at"]
    if selection.shows_contents:
        calls = calls.annotate(chars=sum((Coalesce(Length(name), 0) for name in _CONTENTS), Value(0)))
        columns.append("chars")
    for batch in _batches(calls, "created_at", selection, *columns):
        for row, contents in _with_contents(batch) if selection.shows_contents else zip(batch, itertools.repeat({})):
            yield {"type": "call", **{name: row[column] for name, column in _OF_A_CALL.items()}, **contents}


def _with_contents(batch: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    parts = (chars // BATCH_CHARS for chars in itertools.accumulate(row["chars"] for row in batch))
    for _, numbered in itertools.groupby(zip(parts, batch, strict=True), operator.itemgetter(0)):
        rows = {row["pk"]: row for _, row in numbered}
        found = {each.pop("pk"): each for each in Call.objects.filter(pk__in=rows).values("pk", *_CONTENTS)}
        for contents in found.values():
            contents["timeline"] = timeline.in_words(contents["timeline"])
        yield from ((row, found.get(key, {})) for key, row in rows.items())


def _refusals(selection: Selection) -> Iterator[Entry]:
    if selection.may_view(RefusedCall):
        rows = selection.refusals
    else:
        rows = RefusedCall.objects.none()
    name = selection.username
    if name:
        delegated = get_user_model()._default_manager.filter(exulu_owner__external_id=name)
        rows = rows.filter(Q(username=name) | Q(username__in=delegated.values(get_user_model().USERNAME_FIELD)))
    names = {"user": "username", "agent": "agent_id", "tool": "tool_id", "origin": "origin", "code": "code"}
    for batch in _batches(rows, "created_at", selection, *names.values(), "reason"):
        for row in batch:
            entry = {"type": "refusal", "time": row["created_at"], **{name: row[it] for name, it in names.items()}}
            is_open = selection.shows_contents or row["code"] in refusals.OPEN_CODES
            yield entry | {"reason": row["reason"]} if is_open else entry


def _changes(selection: Selection, model: Any) -> Iterator[Entry]:
    """One entry for each row that a change wrote. Those of one change have the same time."""
    if selection.may_view(model):
        records = model.history.all()
    else:
        records = model.history.none()
    if selection.username:
        records = records.filter(_named(selection, "history_user"))
    differences = Differences()
    for batch in _batches(records, "history_date", selection):
        to_read = versions.records(model).filter(pk__in=[row["pk"] for row in batch]).select_related("history_user")
        for step in changes.steps(model, to_read):
            record, row = step.record, versions.row_of(step.record)
            if step.new:
                found = differences.between(model, step.old, step.new)
            else:
                found = []
            yield {
                "type": "change",
                "time": record.history_date,
                "user": record.history_user.get_username() if record.history_user else None,
                "agent": getattr(row, "agent_id", None),
                "tool": getattr(row, "tool_id", None),
                "reason": record.history_change_reason,
                "action": "changed" if step.is_an_edit else "created" if step.new else "deleted",
                "object": f"{model._meta.verbose_name} {differences.name(row)}",
                "details": {each.label: {"old": each.old, "new": each.new} for each in found},
            }


def _admin_log(selection: Selection) -> Iterator[Entry]:
    """Django's own log has the changes to what keeps no history, such as users, groups, applications and tokens."""
    if not apps.is_installed("django.contrib.admin"):
        return
    log = apps.get_model("admin.LogEntry").objects.select_related("user", "content_type")
    if selection.username:
        records = log.filter(_named(selection, "user"))
    else:
        records = log
    for batch in _batches(records, "action_time", selection):
        for each in log.filter(pk__in=[row["pk"] for row in batch]).order_by("action_time", "pk"):
            model = each.content_type and each.content_type.model_class()
            if model and model not in changes.MODELS and selection.may_view(model):
                yield {
                    "type": "change",
                    "time": each.action_time,
                    "user": each.user.get_username(),
                    "action": "created" if each.is_addition() else "deleted" if each.is_deletion() else "changed",
                    "object": f"{model._meta.verbose_name} {each.object_repr}",
                    "details": each.get_change_message(),
                }


def _events(selection: Selection) -> Iterator[Entry]:
    if selection.username:
        events = AuditEvent.objects.filter(username=selection.username)
    else:
        events = AuditEvent.objects.all()
    for batch in _batches(events, "created_at", selection, "kind", "username", "details"):
        for row in batch:
            yield {"type": row["kind"], "time": row["created_at"], "user": row["username"], "details": row["details"]}
