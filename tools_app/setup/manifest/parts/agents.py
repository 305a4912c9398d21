"""The `agents` of a manifest. `tools.py` has what is listed under an agent's `tools`."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import Prefetch
from django.template.defaultfilters import pluralize

from tools_app import catalog
from tools_app.definition.errors import Forbidden
from tools_app.definition.model import PROVIDERS
from tools_app.models import Agent, AgentTool, Call, Skill, Variable
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup.manifest import reading
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.parts import applications, tools, toolsets, variables
from tools_app.setup.manifest.reading import Entry, ManifestError
from tools_app.setup.writer import WouldWrite

_TEXTS = ("name", "description", "instructions")
_FLAGS = ("open_to_all", "tool_search")
_KEYS = (*_TEXTS, *_FLAGS, "step_limit", "model", "groups", "applications", "skills", "toolsets", "tools")
_IN_THE_FILE = {name: name.replace("model_", "model.") for name in MODEL_FIELDS}


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    agents = {agent_id: _agent(applier, agent_id, entry) for agent_id, entry in entries.items()}
    applier.catch_up()
    # Tools come after all the agents, since an agent may ask one that comes later in the file.
    known = tools.in_the_catalog()
    for agent_id, entry in entries.items():
        listed = entry.fields().get("tools")
        if agent_id in applier.settled:
            applier.notes += applier.settled[agent_id]
        elif listed:
            tools.apply(applier, agents[agent_id], listed, known)


def settled(reader: Applier, section: Entry, *, prune: bool) -> dict[str, list[str]]:
    """The stored agents whose tools the file would not change, each with its notes. It only reads."""
    entries = section.fields()
    known = tools.in_the_catalog()
    found = {}
    for agent in Agent.objects.filter(pk__in=entries):
        trial = Applier(reader.writer, reader.folder)
        # A mistake is reported by a later pass, unless the file itself brings what is missing.
        with suppress(WouldWrite, ManifestError, Forbidden):
            listed = entries[agent.pk].fields().get("tools")
            if listed:
                tools.apply(trial, agent, listed, known)
                if prune:
                    tools.prune(trial, agent, listed, known)
            found[agent.pk] = trial.notes
    return found


def signature_of_tools() -> object:
    """All that reading an agent's `tools` takes from the catalog, short of the schemas."""
    return {tool.id: [param.name for param in tool.config] for tool in catalog.search()}


def _agent(applier: Applier, agent_id: str, entry: Entry) -> Agent:
    given = entry.fields(_KEYS)
    agent: Agent = applier.writer.find(Agent, pk=agent_id)
    if agent._state.adding:
        agent.name = agent_id
    for name in _TEXTS:
        if name in given:
            setattr(agent, name, given[name].optional_text())
    for name in _FLAGS:
        if name in given:
            setattr(agent, name, given[name].boolean())
    if "step_limit" in given:
        agent.step_limit = given["step_limit"].number()
        if not isinstance(agent.step_limit, int):
            raise given["step_limit"].error("expected a whole number.")
    if "model" in given:
        _model(agent, given["model"])
    relations: dict[str, list[Any]] = {}
    for name, find in ("groups", applier.group), ("applications", applications.named):
        if name in given:
            relations[name] = [find(each) for each in given[name].items()]
    if "toolsets" in given:
        relations["toolsets"] = toolsets.named(given["toolsets"])
    with applier.at(entry, _IN_THE_FILE):
        applier.writer.save(agent, **relations)
    if "skills" in given:
        _give_skills(applier, agent, given["skills"])
    return agent


def _model(agent: Agent, entry: Entry) -> None:
    keys = ("provider", "name", "base_url", "api_key")
    if entry.is_null:
        fields = dict.fromkeys(keys, entry)
    else:
        fields = entry.fields(keys)
    for name, given in fields.items():
        if name == "api_key":
            agent.model_key = variables.named_or_none(given)
        elif name == "provider":
            agent.model_provider = given.choice(PROVIDERS)
        elif name == "base_url":
            agent.model_base_url = given.or_from_env().optional_text()
        else:
            agent.model_name = given.optional_text()


def _give_skills(applier: Applier, agent: Agent, entry: Entry) -> None:
    known = {skill.name: skill for skill in Skill.objects.all()}
    for each in entry.items():
        if each.text() not in known:
            raise each.error(f"unknown skill {each.text()!r}. {reading.hint(each.text(), known)}")
    wanted = {known[each.text()] for each in entry.items()}
    # The change is made on the skill, because its history is the one that records it.
    for skill in wanted ^ set(agent.skills.all()):
        locked = applier.writer.find(Skill, name=skill.name)
        members = set(locked.agents.all()) - {agent}
        if skill in wanted:
            members.add(agent)
        applier.save(locked, entry, agents=members)


def prune(applier: Applier, section: Entry) -> None:
    stored = applier.writer.locked(Agent.objects.all()).in_bulk()
    known = tools.in_the_catalog()
    for agent_id, entry in section.fields().items():
        listed = entry.fields(_KEYS).get("tools")
        if listed and agent_id in stored and agent_id not in applier.settled:
            tools.prune(applier, stored[agent_id], listed, known)
    for agent_id, agent in applier.unlisted(section, stored).items():
        count = Call.objects.unfinished().filter(agent_id=agent_id).count()
        if count:
            applier.notes.append(f"{agent_id}: it has {count:,} unfinished call{pluralize(count)}. None can start now.")
        applier.delete(section, agent_id, agent)


def describe(without_tools: Collection[str] = ()) -> dict[str, Any]:
    """It leaves out tools and params that are no longer in the code."""
    names = dict(Variable.objects.values_list("pk", "name"))
    groups = dict(Group.objects.values_list("pk", "name"))
    keys = {application.pk: key for key, application in applications.by_key().items()}
    known = tools.in_the_catalog()
    rows = Prefetch("tools", AgentTool.objects.filter(from_toolset=None).exclude(agent__in=without_tools))
    return {
        agent.pk: {
            "name": agent.name,
            "description": agent.description,
            "open_to_all": agent.open_to_all,
            "groups": sorted(group.name for group in agent.groups.all()),
            "applications": sorted(keys.get(each.pk, each.client_id) for each in agent.applications.all()),
            "tool_search": agent.tool_search,
            "instructions": agent.instructions,
            "step_limit": agent.step_limit,
            "model": _described_model(agent, names),
            "skills": [skill.name for skill in agent.skills.all()],
            "toolsets": [toolset.pk for toolset in agent.toolsets.all()],
            "tools": {
                row.tool_id: tools.described(known[row.tool_id], row, names, groups)
                for row in agent.tools.all()
                if tools.is_exported(row, known)
            },
        }
        for agent in Agent.objects.prefetch_related("groups", "applications", "skills", "toolsets", rows)
    }


def _described_model(agent: Agent, names: dict[Any, str]) -> dict[str, str | None] | None:
    model = {
        "provider": agent.model_provider or None,
        "name": agent.model_name or None,
        "base_url": agent.model_base_url or None,
        "api_key": names.get(agent.model_key_id),
    }
    if any(model.values()):
        return model
    return None


def _compared(applier: Applier) -> dict[str, Any]:
    return tools.with_whole_fixed_inputs(describe(without_tools=applier.settled))


SECTION = Section((Agent, AgentTool), describe, apply, prune, compared=_compared)
