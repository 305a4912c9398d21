"""The `agents` of a manifest. `tools.py` has what is listed under an agent's `tools`."""

from typing import Any

from django.contrib.auth.models import Group
from django.template.defaultfilters import pluralize

from tools_app import catalog
from tools_app.definition import plain_json
from tools_app.definition.model import PROVIDERS
from tools_app.models import Agent, AgentTool, Call, Skill, Variable
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup import use_variable
from tools_app.setup.manifest import reading
from tools_app.setup.manifest.applier import Applier, Section, changed, locked, snapshot
from tools_app.setup.manifest.differences import Value
from tools_app.setup.manifest.parts import applications, tools, variables
from tools_app.setup.manifest.reading import Entry

_TEXTS = ("name", "description", "instructions")
_FLAGS = ("open_to_all", "tool_search")
_KEYS = (*_TEXTS, *_FLAGS, "step_limit", "model", "groups", "applications", "skills", "tools")


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    agents = [(_agent(applier, key, entry), entry.fields().get("tools")) for key, entry in entries.items()]
    # Tools come after all the agents, since an agent may ask one that comes later in the file.
    known = {tool.id: tool for tool in catalog.search()}
    for agent, section in agents:
        if section:
            tools.apply(applier, agent, section, known)


def _agent(applier: Applier, agent_id: str, entry: Entry) -> Agent:
    given = entry.fields(_KEYS)
    agent: Agent = locked(Agent, pk=agent_id)
    before, is_new, had_key = snapshot(agent), agent._state.adding, bool(agent.model_key_id)
    if is_new:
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
    if changed(agent, before).intersection(MODEL_FIELDS):
        has_key = had_key or bool(agent.model_key_id)
        why = "This changes a model that has a key"
        applier.guard(given["model"], lambda user: use_variable.may_change_model(user, has_key=has_key), why)
    applier.save(agent, before, entry)
    for name, find in (("groups", applier.group), ("applications", applications.named)):
        if name in given and set(getattr(agent, name).all()) != (wanted := set(map(find, given[name].items()))):
            applier.require(given[name], "add" if is_new else "change", Agent)
            getattr(applier.signed(agent), name).set(wanted)
    if "skills" in given:
        _give_skills(applier, agent, given["skills"])
    return agent


def _model(agent: Agent, entry: Entry) -> None:
    keys = ("provider", "name", "base_url", "api_key")
    for name, given in (dict.fromkeys(keys, entry) if entry.is_null else entry.fields(keys)).items():
        if name == "api_key":
            agent.model_key = None if given.is_null else variables.named(given)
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
        applier.require(entry, "change", Skill)
        applier.signed(skill)
        (skill.agents.add if skill in wanted else skill.agents.remove)(agent)


def prune(applier: Applier, section: Entry) -> None:
    stored = {agent.pk: agent for agent in Agent.objects.select_for_update()}
    known = {tool.id: tool for tool in catalog.search()}
    for agent_id, entry in section.fields().items():
        if agent_id in stored:
            listed = entry.fields(_KEYS).get("tools")
            if listed:
                tools.prune(applier, stored[agent_id], listed, known)
    for agent_id, agent in applier.unlisted(section, stored).items():
        for row in agent.tools.all():
            tools.require_deletable(applier, section, row, known.get(row.tool_id))
        count = Call.objects.unfinished().filter(agent_id=agent_id).count()
        if count:
            applier.notes.append(f"{agent_id}: it has {count:,} unfinished call{pluralize(count)}. None can start now.")
        applier.delete(section, agent_id, agent)


def describe() -> dict[str, Any]:
    """It leaves out tools and params that are no longer in the code."""
    names = dict(Variable.objects.values_list("pk", "name"))
    groups = dict(Group.objects.values_list("pk", "name"))
    keys = {application.pk: key for key, application in applications.by_key().items()}
    known = {tool.id: tool for tool in catalog.search()}  # Unlike `find_many`, this reads no schemas.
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
            "tools": {
                row.tool_id: tools.described(known[row.tool_id], row, names, groups)
                for row in agent.tools.all()
                if tools.is_exported(row, known)
            },
        }
        for agent in Agent.objects.prefetch_related("groups", "applications", "skills", "tools__reviewer_group")
    }


def _described_model(agent: Agent, names: dict[int, str]) -> dict[str, str | None] | None:
    model = {
        "provider": agent.model_provider or None,
        "name": agent.model_name or None,
        "base_url": agent.model_base_url or None,
        "api_key": names[agent.model_key_id] if agent.model_key_id else None,
    }
    return model if any(model.values()) else None


def _with_whole_fixed_inputs() -> dict[str, Any]:
    described = describe()
    for tool in (tool for agent in described.values() for tool in agent["tools"].values()):
        tool["fixed"] = {name: Value(plain_json.dumps(value)) for name, value in tool["fixed"].items()} or None
    return described


SECTION = Section((Agent, AgentTool), describe, apply, prune, compared=_with_whole_fixed_inputs)
