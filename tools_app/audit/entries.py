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
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Coalesce, Length
from django.utils import timezone

from tools_app.calls import refusals, timeline
from tools_app.definition import plain_json
from tools_app.models import AuditEvent, Call, Change, RefusedCall
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup.history import saves, sentences, versions
from tools_app.setup.history.differences import Difference, Differences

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
FIELDS = ("type", *_OF_A_CALL, *_CONTENTS, "action", "object", "details", "rules", "decisions", "original_inputs")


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
        kinds += [_configuration(selection, model) for model in saves.MODELS]
        kinds += [_accounts(selection), _events(selection)]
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
        by_name |= Q(decided__contains=plain_json.dumps({"by": name})[1:-1])
        calls = calls.alias(decided=Cast("decisions", TextField()))
        calls = calls.filter(by_name | _named(selection, "user") | _named(selection, "decided_by"))
    columns = [column for column in (*_OF_A_CALL.values(), "rules", "decisions") if column != "created_at"]
    if selection.shows_contents:
        calls = calls.annotate(chars=sum((Coalesce(Length(name), 0) for name in _CONTENTS), Value(0)))
        columns.append("chars")
    for batch in _batches(calls, "created_at", selection, *columns):
        pairs: Iterator[tuple[dict[str, Any], dict[str, Any]]] = ((row, {}) for row in batch)
        if selection.shows_contents:
            pairs = _with_contents(batch)
        for row, contents in pairs:
            entry = {"type": "call", **{name: row[column] for name, column in _OF_A_CALL.items()}, **contents}
            yield entry | _under_rules(row, selection)


def _under_rules(row: dict[str, Any], selection: Selection) -> Entry:
    """The rules that applied, and every decision if there was more than one."""
    entry = {}
    if row["rules"]:
        entry["rules"] = row["rules"]
    shown = ["by", "at", "approved", "role", "edits"]
    if selection.shows_contents:
        shown.append("reason")
    if len(row["decisions"] or ()) > 1:
        entry["decisions"] = [{name: each[name] for name in shown} for each in row["decisions"]]
    return entry


def _with_contents(batch: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    parts = (chars // BATCH_CHARS for chars in itertools.accumulate(row["chars"] for row in batch))
    for _, numbered in itertools.groupby(zip(parts, batch, strict=True), operator.itemgetter(0)):
        rows = {row["pk"]: row for _, row in numbered}
        read = Call.objects.filter(pk__in=rows).values("pk", "original_inputs", *_CONTENTS)
        found = {each.pop("pk"): each for each in read}
        for contents in found.values():
            if contents["original_inputs"] is None:
                del contents["original_inputs"]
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
            if selection.shows_contents or row["code"] in refusals.OPEN_CODES:
                entry["reason"] = row["reason"]
            yield entry


def _made_by_the_person(selection: Selection) -> Any:
    return Change.objects.filter(Q(username=selection.username) | _named(selection, "user"))


def _configuration(selection: Selection, model: Any) -> Iterator[Entry]:
    """One entry for each row that a save wrote. Those of one save have the same time."""
    if not selection.may_view(model):
        return
    records = model.history.all()
    if selection.username:
        records = records.filter(change__in=_made_by_the_person(selection))
    differences = Differences()
    for batch in _batches(records, "history_date", selection):
        to_read = versions.records(model).filter(pk__in=[row["pk"] for row in batch]).select_related("change")
        for step in saves.steps(model, to_read):
            row = versions.row_of(step.record)
            found = []
            if step.new:
                found = differences.between(model, step.old, step.new)
            yield {
                **_who_and_when(step.record.change),
                "agent": getattr(row, "agent_id", None),
                "tool": getattr(row, "tool_id", None),
                "reason": sentences.reason_of_record(step.record),
                "action": step.action,
                "object": f"{model._meta.verbose_name} {differences.name(row)}",
                "details": _details(found),
            }


def _accounts(selection: Selection) -> Iterator[Entry]:
    """The changes to what keeps no history, such as users, groups, applications and tokens."""
    models = {model._meta.label_lower: model for model in apps.get_models() if selection.may_view(model)}
    changes = Change.objects.all()
    if selection.username:
        changes = _made_by_the_person(selection)
    for batch in _batches(changes.filter(subject_model__in=models), "at", selection):
        for change in Change.objects.filter(pk__in=[row["pk"] for row in batch]).order_by("at", "pk"):
            model = models[change.subject_model]
            if change.kind == Kind.LOGGED:
                details = change.values["text"]
            else:
                details = _details(sentences.differences(change, model))
            yield {
                **_who_and_when(change),
                "reason": sentences.reason(change),
                "action": change.action,
                "object": f"{model._meta.verbose_name} {change.subject_name}",
                "details": details,
            }


def _who_and_when(change: Change) -> Entry:
    return {"type": "change", "time": change.at, "user": change.username, "origin": change.door}


def _details(differences: list[Difference]) -> dict[str, Any]:
    return {each.label: {"old": each.old, "new": each.new} for each in differences}


def _events(selection: Selection) -> Iterator[Entry]:
    if selection.username:
        events = AuditEvent.objects.filter(username=selection.username)
    else:
        events = AuditEvent.objects.all()
    for batch in _batches(events, "created_at", selection, "kind", "username", "details"):
        for row in batch:
            yield {"type": row["kind"], "time": row["created_at"], "user": row["username"], "details": row["details"]}
