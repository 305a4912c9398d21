"""The one place where configuration is saved. It checks the permission, validates, writes, and records the change.

    with writer.change(request.user) as change:
        agent.name = "Support"
        change.save(agent, groups=[finance])

A door reads a row with a lock, sets its fields and hands it over. What is already stored is neither checked, written
nor recorded. `permitting.py` and `validating.py` have each model's rules.

Agents' copies of their toolsets' tools follow at the end of the block, so that may be refused too.
"""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from oauth2_provider.generators import generate_client_secret

from tools_app.agents import offering
from tools_app.calls.checking import quotas
from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import (
    Agent,
    AgentTool,
    ApplicationGrant,
    Call,
    GroupLink,
    Toolset,
    ToolSettings,
    ToolsetTool,
    changes,
)
from tools_app.models.changes import AS_IN_THE_TOOLSET, Kind
from tools_app.models.fields import User
from tools_app.people import application_users, applications, permissions
from tools_app.setup import copies, permitting, validating
from tools_app.setup.edits import Edit

BATCH = 500


class NotPermitted(Forbidden):
    def __init__(self, row: Any, detail: str) -> None:
        super().__init__(detail)
        self.row = row


class Invalid(Conflict):
    def __init__(self, row: Any, problems: validating.Problems) -> None:
        super().__init__(" ".join(problems.values()))
        self.row = row
        self.problems = problems


class WouldWrite(Exception):
    """A writer that only reads has come to something that must be written."""


@contextlib.contextmanager
def change(by: User | None, kind: str = Kind.EDITED, **values: Any) -> Iterator["Writer"]:
    """One transaction, and one change in the history. `by` is None for an operator or code, who may do anything."""
    with changes.making(by, kind, **values):
        saving = Writer(by)
        yield saving
        saving.finish()


@contextlib.contextmanager
def consequence(kind: str, **values: Any) -> Iterator["Writer"]:
    """For what follows from a change that was permitted. It is recorded under the same name, and needs no more."""
    with changes.making(changes.current_user(), kind, **values):
        saving = Writer(None)
        yield saving
        saving.finish()


class Writer:
    """Its methods raise `NotPermitted` or `Invalid`. Outside `change`, use it only to check.

    With `only_reads` it takes no lock and needs no transaction, and raises `WouldWrite` in place of writing.
    """

    def __init__(self, by: User | None, *, only_reads: bool = False) -> None:
        self.by = by
        self.only_reads = only_reads
        self._made: list[Any] = []
        self._reach = copies.Reach()
        self._had_quotas: set[str] = set()  # The ids of the tools whose quota this change may have ended.

    def locked(self, rows: Any) -> Any:
        """The queryset, with a lock that keeps us from overwriting what a colleague saves meanwhile."""
        if self.only_reads:
            return rows
        return rows.select_for_update()

    def find(self, model: Any, **key: Any) -> Any:
        """The stored row, locked, or else a new one."""
        return self.locked(model.objects.filter(**key)).order_by("pk").first() or model(**key)

    def before_writing(self) -> None:
        if self.only_reads:
            raise WouldWrite

    def check(self, row: Any, **relations: Iterable[Any]) -> None:
        """Raise what `save` would raise, and write nothing."""
        edit = _edit_of(row)
        if edit.is_needed or _changed_relations(edit, relations):
            self._check(edit)
            _require_clear_names([edit])

    def save(self, row: Any, **relations: Iterable[Any]) -> bool:
        """Save the row, and set the many-to-many fields that are given. Returns whether anything was written."""
        edit = _edit_of(row)
        changed_relations = _changed_relations(edit, relations)
        if not (edit.is_needed or changed_relations):
            return False
        self._check(edit)
        _require_clear_names([edit])
        self.before_writing()
        if edit.old is None:
            self._made.append(row)
        if isinstance(row, ToolSettings):
            self._before_writing_tools([edit])
        if "toolsets" in changed_relations:
            copies.lock_toolsets(changed_relations["toolsets"] - set(row.toolsets.values_list("pk", flat=True)))
            self._reach.add_agents([row.pk])
        if edit.is_needed:
            row.save(force_insert=edit.old is None)
        for name, keys in changed_relations.items():
            getattr(row, name).set(keys)
        return True

    def mark(self, row: Any) -> None:
        """Put this change into the history of a stored row, although none of its fields changes."""
        self._permit(Edit(row, row))
        self.before_writing()
        row.save()

    def delete(self, row: Any) -> None:
        with _blaming(row):
            if self.by is not None:
                permitting.require_for_deletion(self.by, row)
        self.before_writing()
        if isinstance(row, Toolset):
            copies.lock_toolsets([row.pk])
            agents = self.locked(Agent.objects.filter(pk__in=row.agents.values("pk")).order_by("pk"))
            self._reach.add_agents(agents.values_list("pk", flat=True))
        elif isinstance(row, ToolsetTool):
            copies.lock_toolsets([row.toolset_id])
        if isinstance(row, ToolSettings):
            self._reach.add_tool(row)
            self._note_quotas([row])
        row.delete()

    def finish(self) -> None:
        self.keep_in_step()
        if self._had_quotas:
            quotas.drop_ended_counts(self._had_quotas)

    def _note_quotas(self, rows: Iterable[Any]) -> None:
        self._had_quotas.update(row.tool_id for row in rows if row and row.quota_calls)

    def keep_in_step(self) -> None:
        """Make agents' copies what their toolsets now say. That needs the permissions of the same edits by hand."""
        reach, self._reach = self._reach, copies.Reach()
        if not reach:
            return
        try:
            plan = copies.plan(reach)
        except copies.Clash as clash:
            raise Invalid(clash.row, {"toolsets": str(clash)}) from None
        for row in plan.examples_of_dropped:
            with _blaming(row):
                if self.by is not None:
                    permitting.require_for_deletion(self.by, row)
        self._note_quotas([*plan.examples_of_dropped, *(each.edit.old for each in plan.copyings)])
        copies.drop(plan.dropped)
        for each in plan.copyings:
            self._check(each.edit)
        renamed = [each for each in plan.copyings if each.edit.changes("alias", "enabled")]
        _require_no_clash([row for each in renamed for row in each.rows()])
        copies.write(plan.copyings)

    def check_tools(self, rows: Sequence[ToolSettings]) -> list[Edit]:
        """Raise what `save_tools` would raise, and return the edits that it would write."""
        stored = {}
        for model in {type(row) for row in rows}:
            keys = [row.pk for row in rows if type(row) is model and not row._state.adding]
            stored[model] = model._default_manager.order_by().in_bulk(keys)
        edits = [_edit(stored[type(row)].get(row.pk), row) for row in rows]
        edits = [edit for edit in edits if edit.is_needed]
        for edit in edits:
            self._check(edit)
        _require_clear_names(edits)
        return edits

    def save_tools(self, rows: Sequence[ToolSettings]) -> list[Any]:
        """Like `save`, in a few statements for any number of tools. Returns those that were written."""
        if self._reach:
            copies.free_aliases(rows, self._reach)
        edits = self.check_tools(rows)
        if edits:
            self.before_writing()
            self._before_writing_tools(edits)
            for model in dict.fromkeys(type(edit.new) for edit in edits):
                _write_tools(model, [edit for edit in edits if type(edit.new) is model])
        return [edit.new for edit in edits]

    def _before_writing_tools(self, edits: list[Edit]) -> None:
        copies.lock_toolsets({edit.new.toolset_id for edit in edits if isinstance(edit.new, ToolsetTool)})
        for edit in edits:
            if isinstance(edit.new, ToolsetTool) or edit.new.is_a_copy:
                self._reach.add_tool(edit.new)
        self._note_quotas(edit.old for edit in edits if edit.changes("quota_calls", "quota_per"))
        replaced = [edit.old for edit in edits if edit.old and edit.old.is_a_copy]
        _record(AgentTool, replaced, update=True, default_change_reason=AS_IN_THE_TOOLSET)

    def grant(self, application: Any, values: Mapping[str, Any]) -> None:
        """Set some of the application's `GRANT_FIELDS`."""
        grant = self.find(ApplicationGrant, application=application)
        if any(getattr(grant, name) != value for name, value in values.items()):
            for name, value in values.items():
                setattr(grant, name, value)
            self.save(grant)

    def put_in_groups(self, application: Any, groups: Collection[Group]) -> None:
        """Set the groups of the user as which the application calls."""
        if set(groups) == set(applications.groups_of(application)):
            return
        if applications.kind_of(application) != applications.Kind.BACKEND:
            raise Invalid(application, {"groups": applications.ONLY_BACKENDS_HAVE_GROUPS})
        with _blaming(application):
            if self.by is not None:
                permissions.require(self.by, self._action_on(application), type(application))
                permissions.require(self.by, "change", get_user_model())
        self.before_writing()
        application_users.user_of(application).groups.set(groups)

    def renew_secret(self, application: Any) -> str:
        """Give the application a new secret, and return it. The old one stops working, but tokens stay valid."""
        if application.client_type == application.CLIENT_PUBLIC:
            raise Conflict("A browser app has no secret.")
        secret = str(generate_client_secret())
        application.client_secret = secret
        self.save(application)
        return secret

    def link(self, group: Group, name: str) -> None:
        """Make the group follow the sign-on provider's group `name`, or none if that is empty."""
        link = self.find(GroupLink, group=group)
        if link.from_provider != name:
            link.from_provider = name
            self.save(link)

    def _check(self, edit: Edit) -> None:
        self._permit(edit)  # This comes first, since a problem may tell something of a variable's value.
        problems = validating.problems(edit)
        if problems:
            raise Invalid(edit.new, problems)

    def _permit(self, edit: Edit) -> None:
        if self.by is None:
            return
        row = edit.new
        with _blaming(row):
            if isinstance(row, ApplicationGrant):
                permissions.require(self.by, "change", ApplicationGrant)
                permissions.require(self.by, self._action_on(row.application), type(row.application))
            elif not isinstance(row, GroupLink):  # A link needs the permissions for its group.
                permissions.require(self.by, self._action_on(row), type(row))
            permitting.require_for_edit(self.by, edit)

    def _action_on(self, row: Any) -> str:
        """Whoever may add a row may also complete it, within the same change."""
        if row._state.adding or row in self._made:
            return "add"
        return "change"


@contextlib.contextmanager
def _blaming(row: Any) -> Iterator[None]:
    try:
        yield
    except Forbidden as refusal:
        raise NotPermitted(row, refusal.detail) from None


def _require_clear_names(edits: Sequence[Edit]) -> None:
    """Tools that are saved together are judged together, so that two can swap their aliases."""
    for model in ToolsetTool, AgentTool:
        _require_no_clash([it.new for it in edits if isinstance(it.new, model) and it.changes("alias", "enabled")])


def _require_no_clash(rows: list[Any]) -> None:
    found = rows and offering.clash(rows)
    if found:
        raise Invalid(found[0], {"alias": found[1]})


def _edit_of(row: Any) -> Edit:
    if row._state.adding:
        return Edit(None, row)
    stored = type(row)._default_manager.filter(pk=row.pk).first()
    if stored is None:
        raise Conflict(f"“{row}” has been deleted.")
    return _edit(stored, row)


def _edit(stored: Any, row: Any) -> Edit:
    """Whoever changes a copy of a toolset's tool makes it the agent's own."""
    if isinstance(stored, AgentTool) and stored.is_a_copy and Edit(stored, row).changed:
        row.from_toolset = None
    return Edit(stored, row)


def _changed_relations(edit: Edit, relations: Mapping[str, Iterable[Any]]) -> dict[str, set[Any]]:
    """The keys that each relation should hold, where those aren't the stored ones. Rows and keys are both taken."""
    changed = {}
    for name, members in relations.items():
        wanted = {getattr(member, "pk", member) for member in members}
        stored = set()
        if edit.old:
            stored = set(getattr(edit.old, name).values_list("pk", flat=True))
        if wanted != stored:
            changed[name] = wanted
    return changed


def _write_tools(model: Any, edits: list[Edit]) -> None:
    """Bulk writes send no signals. Waiting calls follow their reviewer group by one, so such a tool is saved alone."""
    regrouped = {edit.new.agent_id for edit in edits if edit.changes("reviewer_group")}
    busy = set(Call.objects.unfinished().filter(agent_id__in=regrouped).values_list("agent_id", "tool_id"))
    # The database checks each row as it is written, so an alias must be free before another row takes it.
    renamed = [edit.old.pk for edit in edits if edit.old and edit.old.alias and edit.changes("alias")]
    model.objects.filter(pk__in=renamed).update(alias="")
    added, switched, altered = [], [], []
    for edit in edits:
        row = edit.new
        if (row.agent_id, row.tool_id) in busy:
            row.save()
        elif edit.old is None:
            added.append(row)
        elif edit.changed == {"enabled"}:
            switched.append(row)
        else:
            altered.append(row)

    for enabled in True, False:
        model.objects.filter(pk__in=[row.pk for row in switched if row.enabled == enabled]).update(enabled=enabled)
    names = [field.name for field in model._meta.concrete_fields if not field.primary_key]
    model.objects.bulk_create(altered, BATCH, update_conflicts=True, unique_fields=["id"], update_fields=names)
    model.objects.bulk_create(added, BATCH)

    _record(model, switched + altered, update=True)
    _record(model, added, update=False)


def _record(model: Any, rows: list[Any], **options: Any) -> None:
    if rows:
        recorded = changes.current()
        model.history.bulk_history_create(
            rows,
            BATCH,
            default_user=changes.current_user(),
            default_date=recorded.at,
            custom_historical_attrs={"change_id": recorded.pk},
            **options,
        )
