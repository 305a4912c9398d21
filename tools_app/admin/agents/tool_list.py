"""The tools on an agent's or a toolset's page. Of many, it holds some, and fetches others as they are asked for."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.core.paginator import Paginator
from django.utils.functional import cached_property

from tools_app import catalog
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import digest
from tools_app.admin.tools import choosing
from tools_app.admin.tools.form import ToolForm, declared_policy, switch_version
from tools_app.admin.tools.states import Standing, Standings, State, lacking_settings, set_ups
from tools_app.models import Agent, AgentTool, Policy, Toolset, ToolsetTool
from tools_app.setup import toolsets

A_PAGE = 50
# The list is whole up to this many tools, of which this many may be imported or gone.
MOST_WHOLE, MOST_NOT_IN_CODE = 600, 100


@dataclass(frozen=True)
class Line:
    id: str
    name: str
    alias: str
    type: str
    category: str
    description: str
    route: str
    policy: str
    limits: str
    standing: Standing
    enabled: bool
    is_stored_on: bool
    row_to_try: int | None
    version: str
    from_toolset: str | None
    replaces: str | None  # The toolset whose tool the agent's own replaces.
    key: int | None
    may_change: bool
    form: ToolForm | None  # The form that was sent for this tool, if the page has come back with errors.


def agent_id_of(owner: Agent | Toolset | None) -> str:
    if isinstance(owner, Agent):
        return owner.pk
    return ""


class ToolList:
    """`owner` is None on the page that adds one. `query` holds the filters and the page's number."""

    def __init__(self, owner: Agent | Toolset | None, query: Mapping[str, Any]) -> None:
        self._owner, self._agent_id, self._query = owner, agent_id_of(owner), query
        self._rows: Any = AgentTool.objects.none()
        if owner:
            self._rows = owner.tools.order_by()
        switches = dict(self._rows.values_list("tool_id", "enabled"))
        self._on = {tool_id for tool_id, is_on in switches.items() if is_on}
        self._tools = {tool.id: tool for tool in catalog.select(for_agent=self._agent_id).summaries}
        self._gone = sorted(switches.keys() - self._tools.keys())
        self._sizes = Counter(tool.category for tool in self._tools.values())

    @cached_property
    def ids(self) -> list[str]:
        """Those that the filters choose. Small categories come first, with what is switched on in the large ones."""
        query = self._query
        found = [*self._by_alias(), *choosing.chosen(query, for_agent=self._agent_id).summaries]
        in_order = [tool for tool in found if query.get("type", "") in ("", tool.type)]
        if not query.get("q", "").strip():  # A search has an order of its own.
            in_order = sorted(in_order, key=lambda it: self._sizes[it.category] > A_PAGE and it.id not in self._on)
        ids = list(dict.fromkeys(tool.id for tool in in_order))
        if not any(query.get(name) for name in ("category", "tag", "method", "type")):
            words = query.get("q", "").casefold().split()
            ids += [each for each in self._gone if all(word in each.casefold() for word in words)]
        show = query.get("show")
        if show == "off":
            return [each for each in ids if each not in self._on]
        if show == State.NEEDS_SETTINGS:
            wanted = {row.tool_id for row, _, _ in lacking_settings(set_ups(self._rows.filter(enabled=True)))}
        else:
            wanted = set(self._on if show == "on" else self._gone if show == State.GONE else ids)
        return [each for each in ids if each in wanted]

    def _by_alias(self) -> list[catalog.Summary]:
        """The catalog's search doesn't know the names that this agent or toolset has given."""
        words = self._query.get("q", "").casefold().split()
        if not words:
            return []
        aliases = self._rows.exclude(alias="").values_list("tool_id", "alias")
        ids = {tool_id for tool_id, alias in aliases if all(word in alias.casefold() for word in words)}
        if not ids:
            return []
        narrowing = {name: self._query.get(name, "") for name in ("category", "tag", "method")}
        return [tool for tool in choosing.chosen(narrowing, for_agent=self._agent_id).summaries if tool.id in ids]

    @property
    def seen(self) -> str:
        return digest(sorted(self.ids))

    def to_switch(self, *, on: bool) -> list[str]:
        return [each for each in self.ids if each in self._tools or not on]

    def context(self, editor: Editor, sent: Mapping[str, ToolForm]) -> dict[str, Any]:
        """The tools that were `sent` are always among the lines, so that a page with errors loses no edit."""
        total = len(self._tools) + len(self._gone)
        not_in_code = len(self._gone) + sum(bool(tool.source) for tool in self._tools.values())
        shown: dict[str, Any] = {"types": sorted({tool.type for tool in self._tools.values()}), "states": State.choices}
        ids = self.ids
        if self._query or total > MOST_WHOLE or not_in_code > MOST_NOT_IN_CODE:
            page = Paginator(ids, A_PAGE).get_page(self._query.get("p"))
            ids = list(page)
            shown |= {"page": page, "total": total, "on": len(self._on), "seen": self.seen, "is_paged": True}
            shown["may_switch_all"] = bool(self._owner) and editor.may_switch_all
            shown["can_be_on"] = len(self.to_switch(on=True))
            shown["choices"] = choosing.choices(self._query)
            shown["states"] = [(State.NEEDS_SETTINGS.value, "On, but needs settings"), (State.GONE.value, "Gone")]
        wanted = {*ids, *sent}
        rows = {row.tool_id: row for row in self._rows.filter(tool_id__in=wanted)}
        lines = _lines(wanted, self._tools, rows, editor, sent, self._replaced(rows))
        place = {tool_id: number for number, tool_id in enumerate(ids if "page" in shown else ())}
        lines.sort(key=lambda it: (*self._section(it), place.get(it.id, -1), it.name.casefold()))
        groups = [(name, list(group)) for (*_, name), group in groupby(lines, self._section)]
        on = Counter(self._tools[each].category for each in self._on if each in self._tools)
        shown["categories"] = [(name, group, on[name], self._sizes[name]) for name, group in groups]
        return shown | {"may_change": any(line.may_change for line in lines)}

    def _replaced(self, rows: Mapping[str, Any]) -> dict[str, ToolsetTool]:
        own = [tool_id for tool_id, row in rows.items() if not row.is_a_copy]
        if self._agent_id and own:
            return toolsets.entries_for(self._agent_id, tool_id__in=own)
        return {}

    def _section(self, line: Line) -> tuple[bool, bool, bool, str, str]:
        is_large = self._sizes[line.category] > A_PAGE
        return line.standing.state == State.GONE, is_large, *catalog.place_of(line.category)


def _lines(
    ids: Collection[str],
    known: Mapping[str, catalog.Summary],
    rows: Mapping[str, AgentTool],
    editor: Editor,
    sent: Mapping[str, ToolForm],
    replaced: Mapping[str, ToolsetTool],
) -> list[Line]:
    tools = catalog.find_many(each for each in ids if each in known)
    standings, blank = Standings(rows.values()), AgentTool()
    policies = dict(Policy.choices)
    lines = []
    for tool_id in ids:
        tool, row, form = tools.get(tool_id), rows.get(tool_id, blank), sent.get(tool_id)
        if tool or row.pk:
            standing = standings.of(row, tool)
        else:
            standing = Standing(State.GONE)
        by_default = declared_policy(tool) if tool else ""
        lines.append(
            Line(
                id=tool_id,
                name=tool.name if tool else tool_id,
                alias=row.alias,
                type=tool.type if tool else "",
                category=tool.category if tool else standing.label,
                description=row.description or (tool.description if tool else ""),
                route=known[tool_id].route if tool else "",
                policy=by_default if row.approval == Policy.DEFAULT else str(policies[row.approval]),
                limits=", ".join(filter(None, _limits(row))),
                standing=standing,
                enabled=form["enabled"].value() if form else row.enabled,
                is_stored_on=row.enabled,
                row_to_try=row.pk if tool and row.enabled and row.agent_id else None,
                version=switch_version(row),
                from_toolset=getattr(row, "from_toolset_id", None),
                replaces=getattr(replaced.get(tool_id), "toolset_id", None),
                key=row.pk,
                may_change=editor.may_change(row),
                form=form,
            )
        )
    return lines


def _limits(row: AgentTool) -> Iterator[str]:
    if row.alias:
        yield f"Listed as {row.alias}"
    if row.hidden:
        yield "Only for other tools"
    if row.groups:
        yield "Only for some groups"
    yield row.quota_in_words
