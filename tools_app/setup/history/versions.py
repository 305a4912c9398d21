"""A row of configuration, now or in the past, as a plain dict."""

import copy
import dataclasses
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import Exists, OuterRef, Subquery

from tools_app.setup.edits import is_same

Version = dict[str, Any]  # Attribute: value. A many-to-many field gives its sorted keys.
CREATED, DELETED = "+", "-"


@dataclass
class Reversion:
    """What going back would do to one row. `before` is None for a row that was deleted."""

    row: Any
    before: Version | None
    after: Version
    kind: str  # Of the change that it is recorded under.
    notes: list[str] = dataclasses.field(default_factory=list)  # These say what can't come back, and what will be lost.

    def changes(self) -> bool:
        if self.before is None:
            return True
        return not all(is_same(value, self.after[name]) for name, value in self.before.items())

    def edited_row(self) -> Any:
        """A copy of the row that holds the values to go back to."""
        row = copy.copy(self.row)
        for field in fields(type(row)):
            setattr(row, field.attname, self.after[field.attname])
        return row

    def relations(self) -> dict[str, list[Any]]:
        return {field.name: self.after[field.name] for field in relations(type(self.row))}


def _once_for_each_model(find: Callable[[Any], list[Any]]) -> Callable[[Any], list[Any]]:
    """`cache`, in a form that mypy lets us call with a class. One change can have thousands of rows."""
    return cache(find)


@_once_for_each_model
def fields(model: Any) -> list[Any]:
    """The fields that the history keeps and that can change. A secret's ciphertext is not among them."""
    kept = {field.name for field in model.history.model.tracked_fields}
    own = [field for field in model._meta.concrete_fields if field.name in kept and not field.primary_key]
    return [field for field in own if not getattr(field, "auto_now_add", False)]


@_once_for_each_model
def relations(model: Any) -> list[Any]:
    """The many-to-many fields that the history keeps."""
    return [field for field in model._meta.many_to_many if hasattr(model.history.model, field.name)]


def records(model: Any) -> Any:
    """The history, newest first. Each record knows its `previous_id`, and whether it `is_newest` of its row."""
    same_row = model.history.filter(**{model._meta.pk.attname: OuterRef(model._meta.pk.attname)})
    earlier = same_row.filter(history_id__lt=OuterRef("history_id")).order_by("-history_id")
    return model.history.order_by("-history_id").annotate(
        previous_id=Subquery(earlier.values("history_id")[:1]),
        is_newest=~Exists(same_row.filter(history_id__gt=OuterRef("history_id"))),
    )


def of_records(model: Any, ids: Collection[int]) -> dict[int, Version]:
    names = [field.attname for field in fields(model)]
    rows = model.history.filter(pk__in=ids).values("history_id", *names)
    return _with_relations(model, {row.pop("history_id"): row for row in rows})


def of_read_records(model: Any, read: Collection[Any]) -> dict[int, Version]:
    names = [field.attname for field in fields(model)]
    return _with_relations(model, {record.pk: {name: getattr(record, name) for name in names} for record in read})


def _with_relations(model: Any, found: dict[int, Version]) -> dict[int, Version]:
    for field in relations(model):
        for version in found.values():
            version[field.name] = []
        target = f"{field.m2m_reverse_field_name()}_id"
        links = getattr(model.history.model, field.name).model.objects.filter(history_id__in=list(found))
        for record_id, key in links.order_by(target).values_list("history_id", target):
            found[record_id][field.name].append(key)
    return found


def of_row(row: Any) -> Version:
    version = {field.attname: getattr(row, field.attname) for field in fields(type(row))}
    for field in relations(type(row)):
        version[field.name] = sorted(getattr(row, field.name).values_list("pk", flat=True))
    return version


def blank(model: Any, like: Version) -> Version:
    """The version of the same row in which everything that has a default is at its default."""
    return like | {each.attname: each.get_default() for each in fields(model) if each.has_default() or each.blank}


def row_of(record: Any) -> Any:
    """The row as the record has it. `record.instance` would ask the database for the fields that it leaves out."""
    model = record.instance_type
    names = [model._meta.pk.attname, *(field.attname for field in fields(model))]
    return model(**{name: getattr(record, name) for name in names})
