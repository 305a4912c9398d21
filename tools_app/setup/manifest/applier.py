"""What the parts of a manifest share while it is applied: who applies it, and how a row is vetted and written."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import models

from tools_app.definition.errors import Forbidden
from tools_app.models.fields import User
from tools_app.people import permissions
from tools_app.setup import use_variable
from tools_app.setup.manifest.reading import Entry

REASON = "Applied from a manifest"

Snapshot = dict[str, str]


@dataclass(frozen=True)
class Section:
    """One section of the file."""

    models: tuple[type[models.Model], ...]  # Whoever exports or applies it must be allowed to view these.
    describe: Callable[[], dict[str, Any]]  # Gives the section as it is exported.
    apply: Callable[["Applier", dict[str, Entry]], None]
    prune: Callable[["Applier", Entry], None]  # Deletes what the section doesn't list.
    # Pruning comes first, so that a file can't refer to what it deletes. Rows that others protect must go last.
    is_pruned_last: bool = False
    compared: Callable[[], dict[str, Any]] | None = None  # What changes are read from, if not from `describe`.


@dataclass
class Applier:
    """One pass over a manifest. `by` is None for an operator at the command line, who may do anything."""

    by: User | None
    folder: Path | None
    first_looks: Mapping[str, Any] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)  # Those that comparing the set-up before and after won't show.
    notes: list[str] = field(default_factory=list)
    deleted: list[tuple[str, ...]] = field(default_factory=list)  # Each is a path in the file.

    def vet(self, entry: Entry, rule: Callable[[User], object]) -> None:
        """Run a rule that raises `Forbidden`, and name the line if it does."""
        try:
            if self.by is not None:
                rule(self.by)
        except Forbidden as refusal:
            raise Forbidden(f"{entry.place}: {refusal.detail}") from None

    def require(self, entry: Entry, action: str, model: type[models.Model]) -> None:
        self.vet(entry, lambda user: permissions.require(user, action, model))

    def guard(self, entry: Entry, may: Callable[[User], bool], why: str) -> None:
        """Ask one of the rules that call for the permission `use_variable`."""
        if self.by is not None and not may(self.by):
            raise Forbidden(f"{entry.place}: {why}, so you need {use_variable.IN_WORDS}.")

    def admit(self, row: Any, before: Snapshot, entry: Entry, exclude: Collection[str] = ()) -> bool:
        """Whether the row must be written, having checked that it may be. One that is the same gets no history."""
        if not (row._state.adding or changed(row, before)):
            return False
        self.require(entry, "add" if row._state.adding else "change", type(row))
        try:
            row.clean_fields(exclude)
            row.clean()
        except ValidationError as error:
            problems = (f"{name.replace('model_', 'model.')}: {texts[0]}" for name, texts in error.message_dict.items())
            raise entry.error(" ".join(problems)) from None
        return True

    def save(self, row: Any, before: Snapshot, entry: Entry) -> None:
        if self.admit(row, before, entry):
            self.signed(row).save()

    def signed(self, row: Any) -> Any:
        """The row, marked so that the history says who wrote it, and why."""
        row._history_user, row._change_reason = self.by, REASON
        return row

    def group(self, entry: Entry) -> Group:
        """A group that doesn't exist is made, empty, and shows among the differences."""
        group = Group.objects.filter(name=entry.text()).first() or Group(name=entry.text())
        self.save(group, snapshot(group), entry)
        return group

    def unlisted(self, section: Entry, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the stored rows whose names the section doesn't have."""
        if section.is_null:
            raise section.error("nothing is listed here. To delete them all, write {}.")
        listed = section.fields()
        return {name: row for name, row in stored.items() if name not in listed}

    def delete(self, section: Entry, name: str, row: Any) -> None:
        self.require(section, "delete", type(row))
        self.signed(row).delete()
        self.deleted.append((*section.path, name))


def locked(model: Any, **key: str) -> Any:
    """The stored row, or a new one. The lock keeps us from overwriting what is saved in the admin meanwhile."""
    return model.objects.select_for_update().filter(**key).first() or model(**key)


def snapshot(row: models.Model) -> Snapshot:
    """Values are compared as JSON, because Python takes 1 and True for equal."""
    return {
        each.name: json.dumps(getattr(row, each.attname), sort_keys=True, default=str)
        for each in row._meta.concrete_fields
    }


def changed(row: models.Model, before: Snapshot) -> set[str]:
    return {name for name, value in snapshot(row).items() if value != before[name]}
