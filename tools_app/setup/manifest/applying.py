"""Makes the database say what a manifest says."""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from django.contrib.auth.models import Group
from django.db import connection, transaction

from tools_app.definition import config
from tools_app.definition.errors import Forbidden
from tools_app.models import Change, Source
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.people import permissions
from tools_app.setup import recent_results, rule_trials, use_variable, writer
from tools_app.setup.manifest import differences, reading
from tools_app.setup.manifest.applier import Applier
from tools_app.setup.manifest.parts import SECTIONS, agents, importing, sources, variables
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.sources import describing, signing_in
from tools_app.setup.writer import Invalid, NotPermitted, WouldWrite, Writer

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
    sections = top.fields(SECTIONS)
    reader = Applier(Writer(by, only_reads=True), folder)
    for name, section in sections.items():  # Changes and errors tell what is stored.
        for model in SECTIONS[name].models:
            reader.require(section, functools.partial(permissions.require_view, model=model))
    if prune:
        reading.require_whole(top)

    # Most of a manifest is usually stored already. We find that out with no lock, so that no call waits meanwhile.
    changes_seen = _count_changes()
    tools = agents.signature_of_tools()
    if "agents" in sections:
        reader.settled = agents.settled(reader, _afresh(top)["agents"], prune=prune)
    if _changes_nothing(reader, _afresh(top), prune=prune) and _count_changes() == changes_seen:
        _tell(reader.notes, say)
        return []

    first_looks = _first_looks(by, folder, sections)
    for settled in reader.settled, {}:
        with _alone(by) as change:
            applier = Applier(change, folder, first_looks)
            if _count_changes() == changes_seen:  # Otherwise somebody has saved since we looked.
                applier.settled = settled
            made = _write_and_compare(applier, _afresh(top), prune=prune)
            # If the file has added or removed tools, a pattern may match others now. Then no agent can be skipped.
            is_done = not applier.settled or agents.signature_of_tools() == tools
            transaction.set_rollback(dry_run or not is_done)
        if is_done:
            break
    applier.notes += recent_results.warnings(applier.reshaped, by)
    if dry_run:
        applier.notes += rule_trials.notes(applier.rules, by)
    else:
        for row in Source.objects.filter(pk__in=first_looks):
            problem = signing_in.register(row)
            if problem:
                applier.notes.append(f"{row}: {describing.printable(problem)}")
    _tell(applier.notes, say)
    return made


def _afresh(top: Entry) -> dict[str, Entry]:
    """The sections for another pass. The values that earlier passes have read don't count toward its limit."""
    return dataclasses.replace(top, visited=itertools.count()).fields()


def _count_changes() -> int:
    """Of the configuration, and not of accounts. No change is ever deleted, so the number rises with each."""
    return Change.objects.filter(subject_model="").count()


def _tell(notes: list[str], say: Callable[[str], None]) -> None:
    for note in dict.fromkeys(notes):
        say(note)


def _changes_nothing(reader: Applier, sections: dict[str, Entry], *, prune: bool) -> bool:
    if importing.without_tools(reader, _fields(sections, "sources")):
        return False
    try:
        _write(reader, sections, prune=prune)
    except WouldWrite:
        return False
    return True


def _write_and_compare(applier: Applier, sections: dict[str, Entry], *, prune: bool) -> list[str]:
    before = _state(applier)
    _write(applier, sections, prune=prune)
    deletions = differences.deletions(before, applier.deleted)
    return [*deletions, *differences.between(before, _state(applier)), *applier.changes]


def _fields(sections: dict[str, Entry], name: str) -> dict[str, Entry]:
    if name in sections:
        return sections[name].fields()
    return {}


def _write(applier: Applier, sections: dict[str, Entry], *, prune: bool) -> None:
    parts = [(part, sections[name]) for name, part in SECTIONS.items() if name in sections]
    pruned = []
    if prune:
        pruned = parts[::-1]
        applier.notes += [f"The file has no `{name}`, so none are pruned." for name in SECTIONS if name not in sections]
    for part, section in pruned:
        if not part.is_pruned_last:
            part.prune(applier, section)
    for part, section in parts:
        if not part.is_applied_last:
            part.apply(applier, section.fields())
    applier.catch_up()
    _keep_in_step(applier, sections)
    for part, section in parts:
        if part.is_applied_last:
            part.apply(applier, section.fields())
    for part, section in pruned:
        if part.is_pruned_last:
            part.prune(applier, section)


def _keep_in_step(applier: Applier, sections: dict[str, Entry]) -> None:
    """Only the outcome is judged, so one file can move a tool to another toolset. A refusal names the nearest line."""
    try:
        applier.writer.keep_in_step()
    except (NotPermitted, Invalid) as refusal:
        row = refusal.row
        toolset = _fields(sections, "toolsets").get(row.from_toolset_id)
        entry = toolset or _fields(sections, "agents").get(row.agent_id) or next(iter(sections.values()))
        if isinstance(refusal, NotPermitted):
            raise Forbidden(f"{entry.place}: {row}: {refusal.detail}") from None
        raise entry.error(refusal.detail) from None


def _first_looks(by: User | None, folder: Path | None, sections: dict[str, Entry]) -> dict[str, importing.Look]:
    """No lock may be held while a source is asked. So the file's sources are checked and stored, and that is undone."""
    entries = _fields(sections, "sources")
    if not entries:
        return {}
    with _alone(by) as change:
        rehearsal = Applier(change, folder)
        variables.apply(rehearsal, _fields(sections, "variables"))
        sources.apply(rehearsal, entries)
        rows = importing.without_tools(rehearsal, entries)
        transaction.set_rollback(True)
    return {row.pk: importing.look(row, entries[row.pk]) for row in rows}


@contextlib.contextmanager
def _alone(by: User | None) -> Iterator[Writer]:
    """A change that begins its work once any other manifest's has ended. SQLite has only one writer anyway."""
    with writer.change(by, Kind.MANIFEST) as change:
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
        yield change


def _state(applier: Applier) -> dict[str, Any]:
    state = {"groups": {name: dict[str, Any]() for name in Group.objects.values_list("name", flat=True)}}
    for name, part in SECTIONS.items():
        if applier.by is not None and not all(permissions.may_view(applier.by, model) for model in part.models):
            continue
        if part.compared:
            state[name] = part.compared(applier)
        else:
            state[name] = part.describe()
    return state


def _from_the_environment(by: User | None, name: str) -> str | None:
    """The environment is the server's. A caller who may name a variable in it can read it, as a plain setting."""
    if by is None:
        return os.environ.get(name)
    listed = config.current().manifest_env
    if isinstance(listed, str):
        listed = listed.replace(",", " ").split()
    if name not in listed:
        raise Forbidden(
            f"Over REST, `from_env` reads only what an operator lists in EXULU_MANIFEST_ENV, and not {name}."
        )
    if not use_variable.may_use_variables(by):
        raise use_variable.refusal("The environment may hold secrets")
    return os.environ.get(name)
