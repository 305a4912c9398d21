"""Going back in the history. That needs the permissions of the same edit, and is recorded like one.

    with transaction.atomic():                      # It keeps the rows locked.
        reversions = reverting.undo(record, by=user)
        reverting.carry_out(reversions, by=user)

`undo` takes back one change and leaves later ones alone. `revert` goes back to a version, or restores a deleted row.
Both only plan, and raise `Refusal`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max
from oauth2_provider.models import get_application_model

from tools_app import catalog
from tools_app.agents import variables, webhooks
from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import Agent, AgentTool, ApplicationGrant, GroupLink, Skill, Source, Variable, Webhook
from tools_app.models.agent import MODEL_FIELDS
from tools_app.models.agent_tool import DELETED_WITH_AGENT
from tools_app.models.changes import one_change
from tools_app.models.fields import User
from tools_app.people import permissions
from tools_app.people.sign_on import groups
from tools_app.setup import switching, use_variable
from tools_app.setup.history import changes, versions
from tools_app.setup.history.versions import Version
from tools_app.setup.sources import checking, succession

# These rows may have been deleted and made again, under another primary key.
_NATURAL_KEYS = {AgentTool: ("agent_id", "tool_id"), ApplicationGrant: ("application_id",)}
_ABSENT = object()


@dataclass
class Reversion:
    """What going back would do to one row. `before` is None for a row that was deleted."""

    row: Any
    before: Version | None
    after: Version
    reason: str
    notes: list[str] = field(default_factory=list)  # These say what can't come back, and what will be lost.

    def changes(self, *names: str) -> bool:
        """Whether any of the named fields changes, or any at all if none is named.

        Values are compared as text, because Python takes 1 and True for equal.
        """
        if self.before is None:
            return not names or any(self.after[name] for name in names)
        return any(repr(self.before[name]) != repr(self.after[name]) for name in names or self.after)


def undo(record: Any, *, by: User) -> list[Reversion]:
    """Plan to take back the whole change that wrote `record`, and nothing else."""
    for model in Source, AgentTool:
        _require_todays_source(model.history.filter(history_date=record.history_date))
    if switching.has_written(record):
        switched_back = _switched_back(record, by)
        if switched_back:
            return switched_back
    steps = changes.whole(record).steps
    if not all(step.is_an_edit for step in steps):
        raise Conflict("This change made or deleted something. Delete or restore that instead.")
    agents = _lock_agents({step.record.agent_id for step in steps if step.model is AgentTool})
    stored = AgentTool.objects.filter(agent__in=agents, tool_id__in={getattr(it.record, "tool_id", "") for it in steps})
    tools = {(row.agent_id, row.tool_id): row for row in stored.select_for_update().order_by("pk")}
    reversions = []
    for step in steps:
        is_a_tool = step.model is AgentTool
        if is_a_tool:
            row = tools.get((step.record.agent_id, step.record.tool_id))
        else:
            row = _current(step.record)
        if row is None or step.old is None or step.new is None:
            raise Conflict(f"“{versions.row_of(step.record)}” has been deleted since. Restore it first.")
        now = versions.of_row(row)
        reversion = Reversion(row, now, _without(now, step.old, step.new, step.model), "Undone")
        if now != step.new and _without(now, step.new, step.old, step.model) != now and reversion.changes():
            reversion.notes.append("Some of this was changed again later. Undoing replaces that too.")
        _vet(reversion, by, source=step.previous_id or step.record.pk)
        reversions.append(reversion)
    return reversions


def revert(record: Any, *, by: User, tools_at: datetime | None = None) -> list[Reversion]:
    """Plan to go back to `record`, one of `versions.records`. With `tools_at`, an agent's tools go back to then."""
    model, is_deletion = record.instance_type, record.history_type == versions.DELETED
    _require_todays_source(model.history.filter(pk=record.pk))
    if model is AgentTool and not _lock_agents({record.agent_id}):
        raise Conflict(f"The agent {record.agent_id} was deleted. Restore it first.")
    # A deletion is recorded after the row's groups and applications have gone.
    source = (is_deletion and record.previous_id) or record.pk
    row, after = _current(record), versions.of_records(model, [source])[source]
    reason = "Reverted"
    if is_deletion or row is None:
        reason = versions.RESTORED
    reversions = [Reversion(row or versions.row_of(record), row and versions.of_row(row), after, reason)]
    if model is Agent and (is_deletion or tools_at or row is None):
        reversions += _tools_as_they_were(record, tools_at or record.history_date, reason, reversions[0].notes)
    if model is Agent and is_deletion:
        reversions += _skills_lost_by(record, reversions[0], by)
        if row:
            reversions[0].notes.append(f"Another agent, “{row}”, has the id {row.pk} now. Restoring replaces it.")
    for each in reversions:
        if each is reversions[0] or each.changes():
            _vet(each, by, source=record.pk, agent_returns=model is Agent and is_deletion)
    return reversions


@transaction.atomic
@one_change()
def carry_out(reversions: Sequence[Reversion], *, by: User) -> None:
    switched: dict[str, list[AgentTool]] = {}  # By reason. There may be thousands, so they are written together.
    for reversion in reversions:
        row, model = reversion.row, type(reversion.row)
        if not (reversion.changes() or (model is Agent and reversion.reason == versions.RESTORED)):
            continue
        for each in versions.fields(model):
            setattr(row, each.attname, reversion.after[each.attname])
        if model is AgentTool and _is_little_but_a_switch(reversion):
            switched.setdefault(reversion.reason, []).append(row)
            continue
        row._history_user, row._change_reason = by, reversion.reason
        row.save()
        for each in versions.relations(model):
            getattr(row, each.name).set(reversion.after[each.name])
    for reason, rows in switched.items():
        switching.store(rows, by=by, reason=reason)


def _require_todays_source(records: Any) -> None:
    if succession.about_earlier_sources(records).exists():
        raise Conflict("This is about a source that was deleted, and another source has taken its name since.")


def _switched_back(record: Any, by: User) -> list[Reversion] | None:
    """The plan for a switch of many tools, without reading a record for each. None if any was deleted since."""
    permissions.require(by, "change", AgentTool)
    switched = AgentTool.history.filter(agent_id=record.agent_id, history_date=record.history_date)
    stored = AgentTool.objects.filter(agent__in=_lock_agents({record.agent_id}), tool_id__in=switched.values("tool_id"))
    rows = list(stored.select_for_update().order_by("pk"))
    if len(rows) < switched.count():
        return None
    back = {"enabled": not record.enabled}
    return [Reversion(row, now := versions.of_row(row), now | back, "Undone") for row in rows]


def _is_little_but_a_switch(tool: Reversion) -> bool:
    """A tool that gets a reviewer group is saved by itself, so that its waiting calls follow."""
    if tool.before is None:
        return tool.after["reviewer_group_id"] is None
    return not tool.changes(*tool.after.keys() - {"enabled"})


def _lock_agents(ids: set[str]) -> list[Agent]:
    """The agent's page and the grid lock the agent before its tools, so we take the same order."""
    return list(Agent.objects.select_for_update().filter(pk__in=ids))


def _current(record: Any) -> Any:
    model = record.instance_type
    same = {name: getattr(record, name) for name in _NATURAL_KEYS.get(model, [model._meta.pk.attname])}
    return model.objects.select_for_update().filter(**same).order_by().first()


def _without(now: Version, old: Version, new: Version, model: Any) -> Version:
    """`now`, with whatever differs between `old` and `new` as it is in `old`. Each setting and member counts alone."""
    result, relations = dict(now), {each.name for each in versions.relations(model)}
    for name in now:
        if name in relations:
            added, removed = set(new[name]) - set(old[name]), set(old[name]) - set(new[name])
            result[name] = sorted(set(now[name]) - added | removed)
        elif isinstance(now[name], dict) and (old[name] or new[name]):
            merged = now[name] | {key: old[name].get(key, _ABSENT) for key in _differing(old[name], new[name])}
            result[name] = {key: value for key, value in merged.items() if value is not _ABSENT}
        elif old[name] != new[name]:
            result[name] = old[name]
    return result


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if repr(old.get(key, _ABSENT)) != repr(new.get(key, _ABSENT))]


def _in_the_life_of(agent: Any, history: Any, *, until: datetime) -> Any:
    """`agent` is a record. An earlier agent may have had the same id, and what happened to that one is left out."""
    born = Agent.history.filter(id=agent.id, history_type=versions.CREATED, pk__lte=agent.pk).first()
    history = history.filter(history_date__lte=until)
    if born:
        return history.filter(history_date__gte=born.history_date)
    return history


def _tools_as_they_were(agent: Any, date: datetime, reason: str, notes: list[str]) -> Iterator[Reversion]:
    """`agent` is a record. A tool that the agent didn't have at `date` goes back to its defaults."""
    history = _in_the_life_of(agent, AgentTool.history.filter(agent_id=agent.id), until=date)
    last = history.filter(pk__in=history.order_by().values("tool_id").annotate(last=Max("pk")).values("last"))
    kept = [it for it in last if it.history_type != versions.DELETED or it.history_change_reason == DELETED_WITH_AGENT]
    outdated = set(succession.about_earlier_sources(last).values_list("pk", flat=True))
    lost = [each for each in kept if each.pk in outdated]
    if lost:
        notes.append(f"{len(lost)} of its tools can't come back, since another source has taken their source's name.")
        kept = [each for each in kept if each.pk not in outdated]
    known = versions.of_records(AgentTool, [each.pk for each in kept])
    then = {each.tool_id: each for each in kept}
    rows = {row.tool_id: row for row in AgentTool.objects.select_for_update().filter(agent=agent.id).order_by("pk")}
    for tool_id in sorted(then | rows):
        row, record = rows.get(tool_id), then.get(tool_id)
        before = versions.of_row(row) if row else None
        if record:
            after = known[record.pk]
        else:
            after = versions.blank(AgentTool, before or {})
        yield Reversion(row or versions.row_of(record), before, after, reason)


def _skills_lost_by(deletion: Any, agent: Reversion, by: User) -> Iterator[Reversion]:
    """The skills that were taken from the agent because it was deleted."""
    unlinked = Skill.history.filter(history_change_reason__startswith="The agent ")
    unlinked = _in_the_life_of(deletion, unlinked, until=deletion.history_date)
    steps = [step for change in changes.read([unlinked], list(changes.dates([unlinked]))) for step in change.steps]
    lost = {
        it.record.id for it in steps if it.old and it.new and deletion.id in {*it.old["agents"]} - {*it.new["agents"]}
    }
    skills = list(Skill.objects.select_for_update().filter(pk__in=lost))
    gone = len(lost) - len(skills)
    if gone:
        agent.notes.append(f"{gone} of its skills can't come back, having been deleted.")
    if skills and not by.has_perm("tools_app.change_skill"):
        agent.notes.append("It comes back without its skills: giving them needs the permission “Can change skill”.")
        return
    for skill in skills:
        now = versions.of_row(skill)
        yield Reversion(skill, now, now | {"agents": sorted({*now["agents"], deletion.id})}, "Its agent was restored")


def _vet(reversion: Reversion, by: User, *, source: int, agent_returns: bool = False) -> None:
    """Refuse what `by` may not do or what no form would accept, and leave out what is gone.

    `source` is the record that the values come from.
    """
    row, model = reversion.row, type(reversion.row)
    permissions.require(by, "add" if reversion.before is None else "change", model)
    if not (model is Skill and agent_returns):
        _drop_what_is_gone(reversion)
    if model is Agent:
        _vet_agent(reversion, by)
    elif model is AgentTool:
        _vet_tool(reversion, by)
    elif model is Source:
        _vet_source(reversion, by)
    elif model is Webhook:
        _vet_webhook(reversion, by)
    elif model is Variable:
        _vet_variable(reversion, source, by)
    elif model is GroupLink:
        _vet_group_link(reversion, by)
    elif model is ApplicationGrant:
        permissions.require(by, "change", ApplicationGrant)
        permissions.require(by, "change", get_application_model())
        if not get_application_model().objects.filter(pk=row.application_id).exists():
            raise Conflict("The application was deleted, and can't be restored.")
    elif model is Skill and Skill.objects.filter(name=reversion.after["name"]).exclude(pk=row.pk).exists():
        raise Conflict(f"Another skill is named {reversion.after['name']} now. Rename that one first.")


def _drop_what_is_gone(reversion: Reversion) -> None:
    model, after = type(reversion.row), reversion.after
    for each in versions.fields(model):
        refers = each.is_relation and each.null and after[each.attname] is not None
        if refers and not each.related_model.objects.filter(pk=after[each.attname]).exists():
            after[each.attname] = None
            reversion.notes.append(f"Its {each.verbose_name} was deleted, so choose another.")
    for each in versions.relations(model):
        left = sorted(each.related_model.objects.filter(pk__in=after[each.name]).values_list("pk", flat=True))
        gone = len(after[each.name]) - len(left)
        if gone:
            reversion.notes.append(f"{gone} of its {each.verbose_name} can't come back, having been deleted.")
        after[each.name] = left


def _vet_agent(reversion: Reversion, by: User) -> None:
    has_key = (reversion.before or {}).get("model_key_id") or reversion.after["model_key_id"]
    changes_model = reversion.changes(*(each.attname for each in versions.fields(Agent) if each.name in MODEL_FIELDS))
    if changes_model and not use_variable.may_change_model(by, has_key=bool(has_key)):
        raise _needs_use_variable("This changes a model that has a key")
    try:
        Agent(**{each.attname: reversion.after[each.attname] for each in versions.fields(Agent)}).clean()
    except ValidationError as error:
        if changes_model:
            raise Conflict(f"That would leave the model unusable. {error.messages[0]}") from None


def _vet_tool(reversion: Reversion, by: User) -> None:
    tool_id = reversion.row.tool_id
    if reversion.changes("config", "variables", "fixed") and not use_variable.may_configure(by, catalog.find(tool_id)):
        raise _needs_use_variable(f"This changes the settings of {tool_id}")
    for name, key in reversion.after["variables"].items():
        if not Variable.objects.filter(pk=key).exists():
            reversion.notes.append(f"The variable for {name!r} was deleted. Restore it, or choose another.")


def _vet_source(reversion: Reversion, by: User) -> None:
    old, new = (each and Source(pk=reversion.row.pk, **each) for each in (reversion.before, reversion.after))
    assert isinstance(new, Source)
    if not checking.may_save(by, old or None, new):
        raise _needs_use_variable("This changes where a credential is sent")
    for problem in checking.problems(new).values():
        raise Conflict(f"That would leave the source unusable. {problem}")
    if not old:
        reversion.notes.append("Its tools must be accepted and switched on again, and users must connect again.")
        if not succession.is_as_deleted(new):
            reversion.notes.append("Its tools' settings on agents won't come back. They are for another address.")
    else:
        reversion.notes.append("Only its settings go back. Its tools stay as they were last accepted.")


def _vet_webhook(reversion: Reversion, by: User) -> None:
    old, new = (Webhook(pk=reversion.row.pk, **each) if each else None for each in (reversion.before, reversion.after))
    assert new is not None
    if not use_variable.may_save_webhook(by, old, new):
        raise _needs_use_variable("This changes a webhook's address or secret")
    for problem in webhooks.problems(new).values():
        raise Conflict(f"That would leave the webhook unusable. {problem}")


def _vet_group_link(reversion: Reversion, by: User) -> None:
    group = Group.objects.select_for_update().filter(pk=reversion.row.group_id).first()
    if group is None:
        raise Conflict("The group was deleted, and can't be restored.")
    groups.require_may_link(by, group, reversion.after["from_provider"])


def _vet_variable(reversion: Reversion, source: int, by: User) -> None:
    row, after = reversion.row, reversion.after
    # A plain value that later became a secret was erased from the history.
    if Variable.history.filter(id=row.pk, history_id__gte=source, secret=True).exists():
        after |= {"secret": row.secret, "plain_value": row.plain_value}
        outcome = "The value stays as it is now."
        if reversion.before is None:
            outcome = "Enter the value again afterwards."
        reversion.notes.append(f"The history never holds a secret. {outcome}")
    if Variable.objects.filter(name=after["name"]).exclude(pk=row.pk).exists():
        raise Conflict(f"Another variable is named {after['name']} now. Rename that one first.")
    if reversion.before is not None:
        problem = variables.why_not_rename(row, after["name"])
        if problem:
            raise Conflict(problem)
    may_have_value = use_variable.may_change_value(by, Variable(pk=row.pk, name=after["name"]))
    may_have_name = use_variable.may_take_name(by, after["name"])
    if (reversion.changes("plain_value") and not may_have_value) or (reversion.changes("name") and not may_have_name):
        raise _needs_use_variable("Tools use this variable")


def _needs_use_variable(why: str) -> Forbidden:
    return Forbidden(f"{why}, so you need {use_variable.IN_WORDS}.")
