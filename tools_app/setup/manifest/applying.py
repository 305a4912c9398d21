"""Makes the database say what a manifest says."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from django.contrib.auth.models import Group
from django.db import connection, transaction

from tools_app.definition import config
from tools_app.definition.errors import Forbidden
from tools_app.models import Source
from tools_app.models.changes import one_change
from tools_app.models.fields import User
from tools_app.people import permissions
from tools_app.setup import use_variable
from tools_app.setup.manifest import differences, reading
from tools_app.setup.manifest.applier import Applier
from tools_app.setup.manifest.parts import SECTIONS, importing, sources, variables
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.sources import describing, signing_in

_ADVISORY_LOCK = int.from_bytes(b"manifest")


def apply(
    source: str | bytes,
    *,
    dry_run: bool = False,
    prune: bool = False,
    by: User | None = None,
    say: Callable[[str], None] = lambda note: None,
    folder: Path | None = None,
) -> list[str]:
    """Apply the whole manifest or none of it, and return a line for each change.

    Raises `ManifestError`, or `Forbidden` if `by` couldn't make the same changes in the admin. `say` is told what is
    left for an administrator to do. Files that the manifest names are read from `folder`, and without one none is read.
    """
    top = reading.read(source, functools.partial(_from_the_environment, by))
    sections, applier = top.fields(SECTIONS), Applier(by, folder)
    for name, section in sections.items():  # Changes and errors tell what is stored.
        for model in SECTIONS[name].models:
            applier.vet(section, functools.partial(permissions.require_view, model=model))
    if prune:
        reading.require_whole(top)
        applier.notes += [f"The file has no `{name}`, so none are pruned." for name in SECTIONS if name not in sections]
    applier.first_looks = _first_looks(Applier(by, folder), sections)
    with _alone(), one_change():
        before = _state(by)
        _write(applier, sections, prune=prune)
        made = [
            *differences.deletions(before, applier.deleted),
            *differences.between(before, _state(by)),
            *applier.changes,
        ]
        transaction.set_rollback(dry_run)
    for row in () if dry_run else Source.objects.filter(pk__in=applier.first_looks):
        problem = signing_in.register(row)
        if problem:
            applier.notes.append(f"{row}: {describing.printable(problem)}")
    for note in dict.fromkeys(applier.notes):
        say(note)
    return made


def _write(applier: Applier, sections: dict[str, Entry], *, prune: bool) -> None:
    parts = [(part, sections[name]) for name, part in SECTIONS.items() if name in sections]
    pruned = parts[::-1] if prune else []
    for part, section in pruned:
        if not part.is_pruned_last:
            part.prune(applier, section)
    for part, section in parts:
        part.apply(applier, section.fields())
    for part, section in pruned:
        if part.is_pruned_last:
            part.prune(applier, section)


def _first_looks(rehearsal: Applier, sections: dict[str, Entry]) -> dict[str, importing.Look]:
    """No lock may be held while a source is asked. So the file's sources are vetted and stored, and that is undone."""
    entries = sections["sources"].fields() if "sources" in sections else {}
    if not entries:
        return {}
    with _alone():
        variables.apply(rehearsal, sections["variables"].fields() if "variables" in sections else {})
        sources.apply(rehearsal, entries)
        rows = importing.without_tools(rehearsal, entries)
        transaction.set_rollback(True)
    return {row.pk: importing.look(row, entries[row.pk]) for row in rows}


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    """A transaction that begins its work once any other manifest's has ended. SQLite has only one writer anyway."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        yield


def _state(by: User | None) -> dict[str, Any]:
    state = {"groups": {name: dict[str, Any]() for name in Group.objects.values_list("name", flat=True)}}
    for name, part in SECTIONS.items():
        if by is None or all(permissions.may_view(by, model) for model in part.models):
            state[name] = (part.compared or part.describe)()
    return state


def _from_the_environment(by: User | None, name: str) -> str | None:
    """The environment is the server's. A caller who may name a variable in it can read it, as a plain setting."""
    if by is None:
        return os.environ.get(name)
    listed = config.current().manifest_env
    if name not in (listed.replace(",", " ").split() if isinstance(listed, str) else listed):
        raise Forbidden(
            f"Over REST, `from_env` reads only what an operator lists in EXULU_MANIFEST_ENV, and not {name}."
        )
    if not use_variable.may_use_variables(by):
        raise Forbidden(f"The environment may hold secrets, so you need {use_variable.IN_WORDS}.")
    return os.environ.get(name)
