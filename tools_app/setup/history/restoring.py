"""What goes back with an agent or a toolset: its tools and, if it was deleted, its skills or its agents."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Exists, Max, OuterRef, Q

from tools_app.models import Agent, AgentTool, Skill, ToolsetTool
from tools_app.models.agent_tool import TOOL_MODELS
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup.history import saves, versions
from tools_app.setup.history.versions import Reversion
from tools_app.setup.sources import succession


def restorable(model: Any) -> Any:
    """The records of deletions that can still be taken back. An agent's can be after another has taken its id."""
    deletions = versions.records(model).filter(history_type=versions.DELETED)
    if model is not Agent:
        return deletions.filter(is_newest=True)
    restored = Agent.history.filter(id=OuterRef("id"), pk__gt=OuterRef("pk"), change__kind=Kind.RESTORED)
    return deletions.filter(Q(is_newest=True) | ~Exists(restored))


def deletion_to_take_back(record: Any) -> Any:
    """The deletion that going back to this record of an agent takes back, or None if that agent exists."""
    if record.history_type == versions.DELETED:
        return record
    return restorable(Agent).filter(id=record.id, pk__gt=record.pk).last()


def tools_as_they_were(record: Any, date: datetime, owner: Reversion) -> Iterator[Reversion]:
    """A tool that the agent or toolset didn't have at `date` goes back to its defaults, or to the agent's toolset."""
    model = TOOL_MODELS[record.instance_type]
    its_own = {f"{model.OWNER}_id": record.id}
    history = _in_the_life_of(record, model.history.filter(**its_own), until=date)
    last = history.filter(pk__in=history.order_by().values("tool_id").annotate(last=Max("pk")).values("last"))
    with_its_owner = Q(change__kind__in=(Kind.DELETED_WITH_AGENT, Kind.DELETED_WITH_TOOLSET))
    kept = last.filter(~Q(history_type=versions.DELETED) | with_its_owner)
    if model is AgentTool:
        kept = kept.filter(from_toolset=None)
    outdated = set(succession.about_earlier_sources(kept).values_list("pk", flat=True))
    if outdated:
        why = "since another source has taken their source's name"
        owner.notes.append(f"{len(outdated)} of its tools can't come back, {why}.")
    then = {each.tool_id: each for each in kept if each.pk not in outdated}
    known = versions.of_read_records(model, then.values())
    rows = {row.tool_id: row for row in model.objects.select_for_update().filter(**its_own).order_by("pk")}
    entries = ToolsetTool.objects.filter(toolset__in=owner.after.get("toolsets", ())).order_by("enabled")
    in_toolsets = dict(entries.values_list("tool_id", "toolset"))
    for tool_id in sorted(then | rows):
        if tool_id not in rows:
            yield Reversion(versions.row_of(then[tool_id]), None, known[then[tool_id].pk], owner.kind)
            continue
        before = versions.of_row(rows[tool_id])
        if tool_id in then:
            after = known[then[tool_id].pk]
        elif rows[tool_id].is_a_copy:
            continue
        elif tool_id in in_toolsets:
            after = before | {"from_toolset_id": in_toolsets[tool_id]}
        else:
            after = versions.blank(model, before)
        yield Reversion(rows[tool_id], before, after, owner.kind)


def agents_as_they_were(deletion: Any, toolset: Reversion, by: User) -> list[Reversion]:
    """A toolset goes back to the agents that lost it when it was deleted."""
    unlinked = versions.records(Agent).filter(change__kind=Kind.LISTED_ROW_DELETED, history_date=deletion.history_date)
    reversions = []
    for step in saves.steps(Agent, unlinked):
        later = Agent.history.filter(id=step.record.id, pk__gt=step.record.pk, history_type=versions.CREATED)
        is_another = later.exclude(change__kind=Kind.RESTORED).exists()
        agent = Agent.objects.select_for_update().filter(pk=step.record.id).first()
        if agent and step.old and deletion.id in step.old["toolsets"] and not is_another:
            now = versions.of_row(agent)
            after = now | {"toolsets": sorted({*now["toolsets"], deletion.id})}
            reversions.append(Reversion(agent, now, after, Kind.TOOLSET_RESTORED))
    if reversions and not by.has_perm("tools_app.change_agent"):
        toolset.notes.append("No agent gets it back: that needs the permission “Can change agent”.")
        return []
    return reversions


def skills_as_they_were(deletion: Any, agent: Reversion, by: User) -> list[Reversion]:
    """The agent gets the skills that it had when it was deleted, and loses those of any other that has taken its id."""
    lost = _skills_lost_by(deletion)
    given_since = set(Skill.objects.filter(agents=deletion.id).values_list("pk", flat=True))
    skills = Skill.objects.select_for_update().in_bulk(lost | given_since)
    gone = len(lost - skills.keys())
    if gone:
        agent.notes.append(f"{gone} of its skills can't come back, having been deleted.")
    reversions = []
    for skill in skills.values():
        now = versions.of_row(skill)
        agents = set(now["agents"]) - {deletion.id}
        if skill.pk in lost:
            agents.add(deletion.id)
        if agents != set(now["agents"]):
            reversions.append(Reversion(skill, now, now | {"agents": sorted(agents)}, Kind.AGENT_RESTORED))
    if reversions and not by.has_perm("tools_app.change_skill"):
        outcome = "It comes back without its skills"
        if given_since - lost:
            outcome = "It gets the other agent's skills, and not its own"
        agent.notes.append(f"{outcome}: changing them needs the permission “Can change skill”.")
        return []
    return reversions


def _skills_lost_by(deletion: Any) -> set[int]:
    """The keys of the skills that were taken from the agent because it was deleted."""
    unlinked = versions.records(Skill).filter(change__kind=Kind.LISTED_ROW_DELETED)
    lost = set()
    for step in saves.steps(Skill, _in_the_life_of(deletion, unlinked, until=deletion.history_date)):
        if step.old and step.new and deletion.id in step.old["agents"] and deletion.id not in step.new["agents"]:
            lost.add(step.record.id)
    return lost


def _in_the_life_of(record: Any, history: Any, *, until: datetime) -> Any:
    """An earlier row may have had the same id as this record's, and what happened to that one is left out."""
    records = record.instance_type.history
    born = records.filter(id=record.id, history_type=versions.CREATED, pk__lte=record.pk).first()
    history = history.filter(history_date__lte=until)
    if born:
        return history.filter(history_date__gte=born.history_date)
    return history
