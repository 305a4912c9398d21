"""The one place where configuration is saved. It checks the permission, validates, writes, and records the change.

    with writer.change(request.user) as change:
        agent.name = "Support"
        change.save(agent, groups=[finance])

A door reads a row with a lock, sets its fields and hands it over. What is already stored is neither checked, written
nor recorded. `permitting.py` and `validating.py` have each model's rules.
"""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from oauth2_provider.generators import generate_client_secret

from tools_app.agents import offering
from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import AgentTool, ApplicationGrant, Call, GroupLink, changes
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.people import application_users, applications, permissions
from tools_app.setup import permitting, validating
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
        yield Writer(by)


@contextlib.contextmanager
def consequence(kind: str, **values: Any) -> Iterator["Writer"]:
    """For what follows from a change that was permitted. It is recorded under the same name, and needs no more."""
    with changes.making(changes.current_user(), kind, **values):
        yield Writer(None)


class Writer:
    """Its methods raise `NotPermitted` or `Invalid`. Outside `change`, use it only to check.

    With `only_reads` it takes no lock and needs no transaction, and raises `WouldWrite` in place of writing.
    """

    def __init__(self, by: User | None, *, only_reads: bool = False) -> None:
        self.by = by
        self.only_reads = only_reads
        self._made: list[Any] = []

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
        row.delete()

    def check_tools(self, rows: Sequence[AgentTool]) -> list[Edit]:
        """Raise what `save_tools` would raise, and return the edits that it would write."""
        stored = AgentTool.objects.order_by().in_bulk([row.pk for row in rows if not row._state.adding])
        edits = [Edit(stored.get(row.pk), row) for row in rows]
        edits = [edit for edit in edits if edit.is_needed]
        for edit in edits:
            self._check(edit)
        _require_clear_names(edits)
        return edits

    def save_tools(self, rows: Sequence[AgentTool]) -> list[AgentTool]:
        """Like `save`, in a few statements for any number of agents' tools. Returns those that were written."""
        edits = self.check_tools(rows)
        if edits:
            self.before_writing()
            _write_tools(edits)
        return [edit.new for edit in edits]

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
    rows = [edit.new for edit in edits if isinstance(edit.new, AgentTool) and edit.changes("alias", "enabled")]
    found = rows and offering.clash(rows)
    if found:
        raise Invalid(found[0], {"alias": found[1]})


def _edit_of(row: Any) -> Edit:
    if row._state.adding:
        return Edit(None, row)
    stored = type(row)._default_manager.filter(pk=row.pk).first()
    if stored is None:
        raise Conflict(f"“{row}” has been deleted.")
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


def _write_tools(edits: list[Edit]) -> None:
    """Bulk writes send no signals. Waiting calls follow their reviewer group by one, so such a tool is saved alone."""
    regrouped = {edit.new.agent_id for edit in edits if edit.changes("reviewer_group")}
    busy = set(Call.objects.unfinished().filter(agent_id__in=regrouped).values_list("agent_id", "tool_id"))
    # The database checks each row as it is written, so an alias must be free before another row takes it.
    renamed = [edit.old.pk for edit in edits if edit.old and edit.old.alias and edit.changes("alias")]
    AgentTool.objects.filter(pk__in=renamed).update(alias="")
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
        AgentTool.objects.filter(pk__in=[row.pk for row in switched if row.enabled == enabled]).update(enabled=enabled)
    names = [field.name for field in AgentTool._meta.concrete_fields if not field.primary_key]
    AgentTool.objects.bulk_create(altered, BATCH, update_conflicts=True, unique_fields=["id"], update_fields=names)
    AgentTool.objects.bulk_create(added, BATCH)

    recorded = changes.current()
    for rows, update in (switched + altered, True), (added, False):
        AgentTool.history.bulk_history_create(
            rows,
            BATCH,
            update=update,
            default_user=changes.current_user(),
            default_date=recorded.at,
            custom_historical_attrs={"change_id": recorded.pk},
        )
