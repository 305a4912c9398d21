"""Going back in the history. That needs the permissions of the same edit, and is recorded like one.

    with transaction.atomic():                      # It keeps the rows locked.
        reversions = reverting.undo(record, by=user)
        reverting.carry_out(reversions, by=user)

`undo` takes back one save and leaves later ones alone. `revert` goes back to a version, or restores a deleted row.
Both only plan, and raise `Refusal`.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group
from oauth2_provider.models import get_application_model

from tools_app import catalog
from tools_app.calls.scheduling import inputs
from tools_app.definition.errors import Conflict
from tools_app.models import (
    Agent,
    AgentTool,
    ApplicationGrant,
    GroupLink,
    Schedule,
    Source,
    Toolset,
    ToolSettings,
    ToolsetTool,
    Variable,
)
from tools_app.models.agent_tool import TOOL_MODELS
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup import writer
from tools_app.setup.history import restoring, saves, versions
from tools_app.setup.history.versions import Reversion, Version
from tools_app.setup.sources import documents, succession

# These rows may have been deleted and made again, under another primary key.
_NATURAL_KEYS = {
    AgentTool: ("agent_id", "tool_id"),
    ToolsetTool: ("toolset_id", "tool_id"),
    ApplicationGrant: ("application_id",),
}
_ABSENT = object()


def undo(record: Any, *, by: User) -> list[Reversion]:
    """Plan to take back the whole save that wrote `record`, and nothing else."""
    for model in Source, AgentTool, ToolsetTool:
        _require_todays_source(model.history.filter(history_date=record.history_date))
    if record.change.kind == Kind.SWITCHED:
        switched_back = _switched_back(record)
        if switched_back:
            _check(switched_back[:1], by)  # They are all alike.
            return switched_back
    steps = saves.whole(record).steps
    if not all(step.is_an_edit for step in steps):
        raise Conflict("This change made or deleted something. Delete or restore that instead.")
    tools = {}
    for model in ToolsetTool, AgentTool:
        tools[model] = _lock_tools(model, [step.record for step in steps if step.model is model])
    reversions = []
    for step in steps:
        if step.model in tools:
            row = tools[step.model].get((_owner_id(step.record), step.record.tool_id))
        else:
            row = _current(step.record)
        if row is None or step.old is None or step.new is None:
            raise Conflict(f"“{versions.row_of(step.record)}” has been deleted since. Restore it first.")
        now = versions.of_row(row)
        reversion = Reversion(row, now, _without(now, step.old, step.new, step.model), Kind.UNDONE)
        if step.model is AgentTool and row.is_a_copy and step.new["from_toolset_id"]:
            reversion.after = step.old  # What was given up comes back whole, whatever the toolset says by now.
        was_changed_again = now != step.new and _without(now, step.new, step.old, step.model) != now
        if was_changed_again and reversion.changes():
            reversion.notes.append("Some of this was changed again later. Undoing replaces that too.")
        _fit_to_the_present(reversion, step.previous_id or step.record.pk)
        reversions.append(reversion)
    _check(reversions, by)
    return reversions


def revert(record: Any, *, by: User, tools_at: datetime | None = None) -> list[Reversion]:
    """Plan to go back to `record`, one of `versions.records`. With `tools_at`, its tools go back to then."""
    model = record.instance_type
    is_deletion = record.history_type == versions.DELETED
    _require_todays_source(model.history.filter(pk=record.pk))
    if issubclass(model, ToolSettings) and not _lock_owners(model, [record]):
        raise Conflict(f"The {model.OWNER} {_owner_id(record)} was deleted. Restore it first.")
    record_id = record.pk
    if is_deletion and record.previous_id:  # A deletion is recorded after the row's groups and applications have gone.
        record_id = record.previous_id
    after = versions.of_records(model, [record_id])[record_id]
    row = _current(record)
    if row is None:
        first = Reversion(versions.row_of(record), None, after, Kind.RESTORED)
    else:
        first = Reversion(row, versions.of_row(row), after, Kind.REVERTED)
    deletion = None
    if model is Agent:
        deletion = restoring.deletion_to_take_back(record)
    if is_deletion or deletion:
        first.kind = Kind.RESTORED
    _fit_to_the_present(first, record.pk)

    reversions = [first]
    if model in TOOL_MODELS and (tools_at or first.kind == Kind.RESTORED):
        tools = list(restoring.tools_as_they_were(record, tools_at or record.history_date, first))
        for tool in tools:
            if tool.changes():
                _fit_to_the_present(tool, record.pk)
        reversions += tools
    if model is Toolset and is_deletion:
        reversions += restoring.agents_as_they_were(record, first, by)
    if deletion:
        reversions += restoring.skills_as_they_were(deletion, first, by)
        if row:
            first.notes.append(f"Another agent, “{row}”, has the id {row.pk} now. Restoring replaces it.")
    _check(reversions, by)
    return reversions


def carry_out(reversions: Sequence[Reversion], *, by: User) -> None:
    first = reversions[0]
    with writer.change(by, first.kind) as change:
        for reversion in reversions:
            if isinstance(reversion.row, ToolSettings) or reversion.kind != first.kind:
                continue
            row = reversion.edited_row()
            if not change.save(row, **reversion.relations()) and first.kind == Kind.RESTORED and isinstance(row, Agent):
                change.mark(row)  # The agent that had taken its id was just like it.
        change.save_tools(_changed_tools(reversions))
        for kind in {Kind.AGENT_RESTORED, Kind.TOOLSET_RESTORED} & {each.kind for each in reversions}:
            with writer.change(by, kind) as relinking:
                for reversion in reversions:
                    if reversion.kind == kind:
                        relinking.save(reversion.edited_row(), **reversion.relations())


def _check(reversions: Sequence[Reversion], by: User) -> None:
    """Refuse now what the writer would refuse, so that the preview says so."""
    checker = writer.Writer(by)
    try:
        for reversion in reversions:
            if not isinstance(reversion.row, ToolSettings):
                checker.check(reversion.edited_row(), **reversion.relations())
        checker.check_tools(_changed_tools(reversions))
    except writer.Invalid as refusal:
        raise Conflict(f"That would leave the {refusal.row._meta.verbose_name} unusable. {refusal.detail}") from None


def _changed_tools(reversions: Sequence[Reversion]) -> list[ToolSettings]:
    return [each.edited_row() for each in reversions if isinstance(each.row, ToolSettings) and each.changes()]


def _require_todays_source(records: Any) -> None:
    if succession.about_earlier_sources(records).exists():
        raise Conflict("This is about a source that was deleted, and another source has taken its name since.")


def _switched_back(record: Any) -> list[Reversion] | None:
    """The plan for a switch of many tools, without reading a record for each.

    It is None if any was deleted since, or if any was or is a copy of a toolset's.
    """
    model = record.instance_type
    switched = model.history.filter(change=record.change_id)
    stored = _tools_of(model, _lock_owners(model, [record])).filter(tool_id__in=switched.values("tool_id"))
    rows = list(stored)
    # A tool that replaced a copy has two records.
    if len(rows) < switched.count() or any(row.is_a_copy for row in rows):
        return None
    reversions = []
    for row in rows:
        now = versions.of_row(row)
        reversions.append(Reversion(row, now, now | {"enabled": not record.enabled}, Kind.UNDONE))
    return sorted(reversions, key=lambda reversion: not reversion.changes())


def _owner_id(record: Any) -> str:
    return str(getattr(record, f"{record.instance_type.OWNER}_id"))


def _lock_owners(model: Any, records: list[Any]) -> list[Any]:
    """The agents or toolsets of these records of tools. Their pages lock them before their tools, and so do we."""
    owners = model._meta.get_field(model.OWNER).related_model.objects
    return list(owners.select_for_update().filter(pk__in=set(map(_owner_id, records))))


def _tools_of(model: Any, owners: list[Any]) -> Any:
    return model.objects.select_for_update().filter(**{f"{model.OWNER}__in": owners}).order_by("pk")


def _lock_tools(model: Any, records: list[Any]) -> dict[tuple[str, str], Any]:
    stored = _tools_of(model, _lock_owners(model, records)).filter(tool_id__in={record.tool_id for record in records})
    return {(row.owner_id, row.tool_id): row for row in stored}


def _current(record: Any) -> Any:
    model = record.instance_type
    same = {name: getattr(record, name) for name in _NATURAL_KEYS.get(model, [model._meta.pk.attname])}
    return model.objects.select_for_update().filter(**same).order_by().first()


def _without(now: Version, old: Version, new: Version, model: Any) -> Version:
    """`now`, with whatever differs between `old` and `new` as it is in `old`. Each setting and member counts alone."""
    result = dict(now)
    relations = {each.name for each in versions.relations(model)}
    for name in now:
        if name in relations:
            added = set(new[name]) - set(old[name])
            removed = set(old[name]) - set(new[name])
            result[name] = sorted((set(now[name]) - added) | removed)
        elif isinstance(now[name], dict) and (old[name] or new[name]):
            merged = now[name] | {key: old[name].get(key, _ABSENT) for key in _differing(old[name], new[name])}
            result[name] = {key: value for key, value in merged.items() if value is not _ABSENT}
        elif old[name] != new[name]:
            result[name] = old[name]
    return result


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if repr(old.get(key, _ABSENT)) != repr(new.get(key, _ABSENT))]


def _fit_to_the_present(reversion: Reversion, record_id: int) -> None:
    """Leave out what can't come back, and say so. `record_id` is the record that the values come from."""
    row = reversion.row
    if reversion.after.get("from_toolset_id"):
        _fit_copy(reversion)
        return
    _drop_what_is_gone(reversion)
    if isinstance(row, ToolSettings):
        for name, key in reversion.after["variables"].items():
            if not Variable.objects.filter(pk=key).exists():
                reversion.notes.append(f"The variable for {name!r} was deleted. Restore it, or choose another.")
    elif isinstance(row, Source):
        _fit_source(reversion, record_id)
    elif isinstance(row, Variable):
        _fit_variable(reversion, record_id)
    elif isinstance(row, Schedule):
        _fit_schedule(reversion)
    elif isinstance(row, GroupLink):
        if not Group.objects.select_for_update().filter(pk=row.group_id).first():
            raise Conflict("The group was deleted, and can't be restored.")
    elif isinstance(row, ApplicationGrant):
        application = get_application_model().objects.filter(pk=row.application_id).first()
        if application is None:
            raise Conflict("The application was deleted, and can't be restored.")


def _drop_what_is_gone(reversion: Reversion) -> None:
    model, after = type(reversion.row), reversion.after
    for each in versions.fields(model):
        refers = each.is_relation and each.null and after[each.attname] is not None
        if refers and not each.related_model._default_manager.filter(pk=after[each.attname]).exists():
            after[each.attname] = None
            reversion.notes.append(f"Its {each.verbose_name} was deleted, so choose another.")
    for each in versions.relations(model):
        left = sorted(each.related_model.objects.filter(pk__in=after[each.name]).values_list("pk", flat=True))
        gone = len(after[each.name]) - len(left)
        if gone:
            reversion.notes.append(f"{gone} of its {each.verbose_name} can't come back, having been deleted.")
        after[each.name] = left


def _fit_copy(reversion: Reversion) -> None:
    """To go back to a toolset's tool is to follow the toolset as it is now."""
    row, toolset_id = reversion.row, reversion.after["from_toolset_id"]
    if reversion.before and row.is_a_copy:
        reversion.after = reversion.before
        return
    entry = ToolsetTool.objects.filter(toolset=toolset_id, tool_id=row.tool_id).first()
    if entry:
        reversion.after = reversion.after | entry.settings
        if not Agent.objects.filter(pk=row.agent_id, toolsets=toolset_id).exists():
            reversion.notes.append(f"The agent has this tool only while it has the toolset {toolset_id}.")
    else:
        reversion.after = versions.blank(AgentTool, reversion.after)
        reversion.notes.append(f"The toolset {toolset_id} no longer has this tool, so it is off.")


def _fit_source(reversion: Reversion, record_id: int) -> None:
    if reversion.before is not None:
        reversion.notes.append("Only its settings go back. Its tools stay as they were last accepted.")
        return
    source = reversion.edited_row()
    if source.document and not source.fetches_its_document:
        # What is kept is the document of the last source with this name, as it was when that was deleted.
        later = Source.history.filter(id=source.pk, pk__gt=record_id)
        successors = later.filter(history_type=versions.CREATED).exclude(change__kind=Kind.RESTORED)
        if not (successors.exists() or later.exclude(document=source.document).exists()):
            reversion.row.new_document = documents.content_of(source)
        if reversion.row.new_document is None:
            raise Conflict(f"Its document, {source.document}, is no longer kept. Add the source anew, with that file.")
    reversion.notes.append("Its tools must be accepted and switched on again, and users must connect again.")
    if not succession.is_as_deleted(source):
        reversion.notes.append("Its tools' settings on agents won't come back. They are for another address.")


def _fit_schedule(reversion: Reversion) -> None:
    if reversion.after["user_id"] is None:
        reversion.after["paused"] = True
    schedule = reversion.edited_row()
    try:
        inputs.real(schedule, catalog.find(schedule.tool_id))
    except inputs.SecretsMissing:
        reversion.notes.append("The history never holds a secret. Enter its secret inputs again afterwards.")


def _fit_variable(reversion: Reversion, record_id: int) -> None:
    """A plain value that later became a secret was erased from the history."""
    row = reversion.row
    if not Variable.history.filter(id=row.pk, history_id__gte=record_id, secret=True).exists():
        return
    reversion.after |= {"secret": row.secret, "plain_value": row.plain_value}
    outcome = "The value stays as it is now."
    if reversion.before is None:
        outcome = "Enter the value again afterwards."
    reversion.notes.append(f"The history never holds a secret. {outcome}")
