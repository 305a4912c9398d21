"""Whether a tool can run on an agent, in an administrator's words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db import models
from django.db.models import Count, Min, QuerySet, Window

from tools_app import catalog
from tools_app.agents import settings
from tools_app.agents.availability import Availability, Reason
from tools_app.catalog import ask_agent
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Suspension
from tools_app.runtime import callbacks

_SET_UP = ("tool_id", "approval", "reviewer_group_id", "config", "variables", "fixed", "from_user")


class State(models.TextChoices):
    READY = "ready", "Ready"
    NEEDS_SETTINGS = "needs-settings", "Needs settings"
    NEEDS_CONSENT = "needs-consent", "Needs consent from users"
    SUSPENDED = "suspended", "Suspended"
    GONE = "gone", "Gone"


@dataclass(frozen=True)
class Standing:
    state: State
    detail: str = ""
    words: str = ""  # In place of the state's label.

    @property
    def label(self) -> str:
        return self.words or str(self.state.label)


class Standings(Availability):
    """Says what each of any number of rows would do if it were switched on."""

    def __init__(self, rows: Iterable[AgentTool], suspensions: dict[str, str] | None = None) -> None:
        self._suspensions = _suspensions() if suspensions is None else suspensions
        super().__init__(rows, suspended=self._suspensions)

    def of(self, row: AgentTool, tool: ExuluTool | None) -> Standing:
        if tool is None:
            if catalog.may_be_in_other_code(row.tool_id):
                return Standing(State.GONE, "Its settings are kept in case it comes back.", "Gone from the code")
            if not ask_agent.could_ask_an_agent(row.tool_id):
                return Standing(
                    State.GONE,
                    "Its source has dropped it, or was deleted. Its settings are kept.",
                    "Gone from its source",
                )
            return Standing(State.GONE, "If it asked an agent, that agent is deleted or has no model.")
        obstacles = list(self.obstacles_for_new_users(row, tool))
        if any(each.reason is Reason.SUSPENDED for each in obstacles):
            return Standing(State.SUSPENDED, f"Suspended on every agent: {self._suspensions[tool.id]}")
        needs = [need for each in obstacles for need in each.needs]
        if row.fixed and not tool.source:
            with callbacks.running():
                needs += settings.for_fixed_values(tool, row)
        if needs:
            return Standing(State.NEEDS_SETTINGS, f"Needs {' and '.join(needs)}.")
        if tool.oauth:
            return Standing(
                State.NEEDS_CONSENT, f"Each user connects their {tool.oauth.provider} account on first use."
            )
        if tool.user_key:
            return Standing(
                State.NEEDS_CONSENT, f"Each user enters their own {tool.user_key.provider} key on first use."
            )
        return Standing(State.READY)


def _suspensions() -> dict[str, str]:
    return dict(Suspension.objects.values_list("tool_id", "reason"))


def set_ups(rows: QuerySet[Any], *also: str) -> Any:
    """Named tuples of what decides whether a row needs settings. They are much quicker to read than rows."""
    return rows.values_list(*_SET_UP, *also, named=True)


def lacking_settings(rows: Iterable[Any]) -> Iterator[tuple[Any, catalog.Summary, str]]:
    """Each of these rows, or `set_ups`, that needs settings, with its tool and what it needs.

    Of a source's tools that are set up alike, only one is built and judged.
    """
    known = {tool.id: tool for tool in catalog.select().summaries}
    suspended = _suspensions()

    def likeness(row: Any) -> tuple[str, str, str]:
        if row.fixed or row.from_user or row.tool_id in suspended:
            source = ""
        else:
            source = known[row.tool_id].source
        return source, "" if source else row.tool_id, repr([getattr(row, name) for name in _SET_UP[1:]])

    keyed = [(likeness(row), row) for row in rows if row.tool_id in known]
    examples = {key: AgentTool(**{name: getattr(row, name) for name in _SET_UP}) for key, row in dict(keyed).items()}
    tools = catalog.find_many(row.tool_id for row in examples.values())
    standings = Standings(examples.values(), suspended)
    judged = {key: standings.of(row, tools.get(row.tool_id)) for key, row in examples.items()}
    for key, row in keyed:
        if judged[key].state == State.NEEDS_SETTINGS:
            yield row, known[row.tool_id], judged[key].detail


@dataclass(frozen=True)
class Unready:
    """A tool that is on and needs settings, on however many agents have the same set-up. `pk` is the first row's."""

    pk: int
    tool: catalog.Summary
    agents: int
    detail: str


def unready(*, most_judged: int | None = None) -> tuple[list[Unready], bool]:
    """The set-ups that need settings, and whether some were not judged. Agents mostly share theirs, so they are few."""
    shared = AgentTool.objects.filter(enabled=True).values(*_SET_UP).annotate(first=Min("pk"), agents=Count("*"))
    rows = list(set_ups(shared.order_by("tool_id", "first"), "first", "agents")[: most_judged and most_judged + 1])
    found = [Unready(row.first, tool, row.agents, detail) for row, tool, detail in lacking_settings(rows[:most_judged])]
    return found, len(rows) > len(rows[:most_judged])


def unready_rows() -> QuerySet[AgentTool]:
    found, _ = unready()
    rows = AgentTool.objects.filter(enabled=True, tool_id__in={each.tool.id for each in found})
    return rows.annotate(first=Window(Min("pk"), partition_by=_SET_UP)).filter(first__in=[each.pk for each in found])
