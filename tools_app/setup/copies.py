"""Keeps agents' copies of their toolsets' tools in step. The writer does so at the end of a change.

One edit may reach many thousands of copies. So those that change alike are judged once, and written by few statements.
"""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from tools_app.catalog import ask_agent
from tools_app.definition.errors import Conflict
from tools_app.models import Agent, AgentTool, Call, Toolset, ToolsetTool
from tools_app.models.agent_tool import ToolSettings, setting_names
from tools_app.setup.edits import Edit

BATCH = 500
Place = tuple[str, str]  # The ids of an agent and a tool.


class Clash(Exception):
    def __init__(self, agent_id: str, one: ToolsetTool, other: ToolsetTool) -> None:
        super().__init__(
            f"The toolsets {one.toolset_id} and {other.toolset_id} would both give {one.tool_id} to the agent "
            f"{agent_id}. Switch it off in one of them, or take one of them from the agent."
        )
        self.row = as_copy(other, agent_id)


@dataclass
class Reach:
    """The copies that a change may have put out of step."""

    agents: set[str] = field(default_factory=set)
    toolsets: set[str] = field(default_factory=set)  # These stand for all their agents.
    tool_ids: set[str] | None = field(default_factory=set)  # None stands for every tool.

    def __bool__(self) -> bool:
        return bool(self.agents or self.toolsets)

    def add_agents(self, agent_ids: Iterable[str]) -> None:
        self.agents.update(agent_ids)
        self.tool_ids = None

    def add_tool(self, row: ToolSettings) -> None:
        if isinstance(row, ToolsetTool):
            self.toolsets.add(row.owner_id)
        else:
            self.agents.add(row.owner_id)
        if self.tool_ids is not None:
            self.tool_ids.add(row.tool_id)

    def narrowed(self, tools: QuerySet[Any]) -> QuerySet[Any]:
        if self.tool_ids is None:
            return tools
        return tools.filter(tool_id__in=self.tool_ids)


@dataclass
class Copying:
    """One toolset's tool, on all the agents whose copies must change in the same way."""

    entry: ToolsetTool
    edit: Edit  # That of the first agent's copy.
    keys: dict[str, Any] = field(default_factory=dict)  # Of each agent's copy, or None if it has none yet.

    def rows(self) -> Iterator[AgentTool]:
        for agent_id, key in self.keys.items():
            row = copy.copy(self.edit.new)
            row.agent_id, row.pk = agent_id, key
            yield row


@dataclass
class Plan:
    copyings: list[Copying]
    dropped: list[int]  # The keys of the copies that no toolset gives any longer.
    examples_of_dropped: list[AgentTool]  # One of each kind.


def as_copy(entry: ToolsetTool, agent_id: str) -> AgentTool:
    return AgentTool(agent_id=agent_id, from_toolset_id=entry.toolset_id, **entry.settings)


def lock_toolsets(ids: Collection[str]) -> None:
    """An edit of a toolset and an agent that takes it must go in turn, or neither would see the other."""
    found = Toolset.objects.select_for_update().filter(pk__in=ids).order_by("pk").values_list("pk", flat=True)
    gone = set(ids).difference(found)
    if gone:
        raise Conflict(f"The toolset {min(gone)} has been deleted.")


def _given(agent_ids: Collection[str], tools: QuerySet[ToolsetTool]) -> dict[Place, ToolsetTool]:
    """Those of `tools` that the agents' toolsets give them, whether or not their own replace them. Raises `Clash`.

    A tool that is switched off in one toolset gives way to another's, so that a tool can be moved between the two.
    """
    links = Agent.toolsets.through.objects.filter(agent__in=agent_ids)
    entries = defaultdict(list)
    for entry in tools.filter(toolset__in=links.values("toolset")):
        entries[entry.toolset_id].append(entry)
    found: dict[Place, ToolsetTool] = {}
    for agent_id, toolset_id in links.order_by("agent_id", "toolset_id").values_list("agent", "toolset"):
        itself = ask_agent.tool_id_of(agent_id)
        for entry in entries[toolset_id]:
            earlier = found.get((agent_id, entry.tool_id))
            if entry.tool_id == itself or (earlier and not entry.enabled):
                continue
            if earlier and earlier.enabled:
                raise Clash(agent_id, earlier, entry)
            found[agent_id, entry.tool_id] = entry
    return found


def plan(reach: Reach) -> Plan:
    """Locks the agents and their rows, and compares the copies with the toolsets. Raises `Clash`."""
    members = Agent.toolsets.through.objects.filter(toolset__in=reach.toolsets).values_list("agent", flat=True)
    agents = Agent.objects.select_for_update().filter(pk__in={*reach.agents, *members}).order_by("pk")
    agent_ids = list(agents.values_list("pk", flat=True))
    wanted = _given(agent_ids, reach.narrowed(ToolsetTool.objects.all()))

    rows = reach.narrowed(AgentTool.objects.select_for_update().filter(agent__in=agent_ids).order_by("pk"))
    names = ["id", "agent_id", "from_toolset_id", *setting_names()]
    copyings: dict[object, Copying] = {}
    dropped, examples = [], {}
    for stored in rows.values_list(*names, named=True):
        entry = wanted.pop((stored.agent_id, stored.tool_id), None)
        if stored.from_toolset_id is None:
            continue
        likeness = (entry, repr(stored[2:]))
        if entry is None:
            dropped.append(stored.id)
            examples[likeness] = stored
            continue
        if likeness not in copyings:
            new = as_copy(entry, stored.agent_id)
            new.pk, new._state.adding = stored.id, False
            copyings[likeness] = Copying(entry, Edit(AgentTool(**stored._asdict()), new))
        copyings[likeness].keys[stored.agent_id] = stored.id
    for (agent_id, _), entry in wanted.items():
        if entry not in copyings:
            copyings[entry] = Copying(entry, Edit(None, as_copy(entry, agent_id)))
        copyings[entry].keys[agent_id] = None
    needed = [each for each in copyings.values() if each.edit.is_needed]
    return Plan(needed, dropped, [AgentTool(**each._asdict()) for each in examples.values()])


def free_aliases(rows: Sequence[ToolSettings], reach: Reach) -> None:
    """Copies that may be out of step let go of the aliases that these rows want. `plan` then finds any true clash."""
    wanted = {(row.agent_id, row.alias) for row in rows if isinstance(row, AgentTool) and row.alias}
    saved = {row.pk for row in rows if isinstance(row, AgentTool)}
    holders = AgentTool.objects.filter(agent__in={it for it, _ in wanted}, alias__in={it for _, it in wanted})
    for holder in holders.exclude(from_toolset=None):
        if (holder.agent_id, holder.alias) in wanted and holder.pk not in saved:
            AgentTool.objects.filter(pk=holder.pk).update(alias="")
            reach.add_tool(holder)


def drop(keys: list[int]) -> None:
    for batch in _batches(keys):
        AgentTool.objects.filter(pk__in=batch).delete()


def write(copyings: list[Copying]) -> None:
    # The database checks each row as it is written, so an alias must be free before another row takes it.
    renamed = [each for each in copyings if each.edit.old and each.edit.old.alias and each.edit.changes("alias")]
    for batch in _batches([key for each in renamed for key in each.keys.values()]):
        AgentTool.objects.filter(pk__in=batch).update(alias="")
    lacking = defaultdict(list)
    for each in copyings:
        if each.edit.old is None:
            for agent_id in each.keys:
                lacking[agent_id].append(each.entry.pk)
        else:
            stale = AgentTool.objects.filter(pk__in=each.keys.values())
            stale.update(from_toolset=each.entry.toolset_id, **each.entry.settings)
    for agent_id, entry_keys in lacking.items():
        for batch in _batches(entry_keys):
            _insert(agent_id, batch)
    _tell_waiting_calls([each for each in copyings if each.edit.changes("reviewer_group")])


def _insert(agent_id: str, entry_keys: list[int]) -> None:
    """The database copies the rows, since `bulk_create` spends several seconds on 20,000 of them."""
    quoted = connection.ops.quote_name
    columns = ", ".join(quoted(str(each.column)) for each in ToolSettings._meta.concrete_fields)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {quoted(AgentTool._meta.db_table)} (agent_id, from_toolset_id, {columns}) "
            f"SELECT %s, toolset_id, {columns} FROM {quoted(ToolsetTool._meta.db_table)} "
            f"WHERE id IN ({', '.join(['%s'] * len(entry_keys))})",
            [agent_id, *entry_keys],
        )


def _tell_waiting_calls(regrouped: list[Copying]) -> None:
    """They follow their reviewer group by a signal, which only `save` sends."""
    places = {(agent_id, each.entry.tool_id) for each in regrouped for agent_id in each.keys}
    calls = Call.objects.unfinished().filter(agent_id__in={agent_id for agent_id, _ in places})
    for agent_id, tool_id in places.intersection(calls.values_list("agent_id", "tool_id")):
        row: Any = AgentTool.objects.get(agent=agent_id, tool_id=tool_id)
        row.save_without_historical_record()


def _batches(keys: list[int]) -> Iterator[list[int]]:
    return (keys[start : start + BATCH] for start in range(0, len(keys), BATCH))
