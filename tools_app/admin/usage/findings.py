"""The lists on a page of usage. Each line says where to look further, and where to change what it is about."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from django.contrib.auth import get_user_model
from django.db.models import Sum
from django.urls import reverse

from tools_app.admin.common.editor import Editor
from tools_app.admin.tools import described
from tools_app.admin.usage.reading import Reading, Tallies, Tally
from tools_app.admin.usage.scope import Scope
from tools_app.calls.usage import buckets
from tools_app.models import AgentTool, Call, UsageTotal
from tools_app.models.fields import User
from tools_app.models.usage import APPLICATION_USERS, NOBODY, UNDECLARED, WHOLE, Measure

SHOWN = 20
SHOWN_IN_A_TABLE = 100
SHOWN_FEW = 5

_NO_FIELDS = {UNDECLARED: "Inputs that it doesn't have", WHOLE: "The inputs as a whole"}


@dataclass
class Line:
    scope: Scope
    tally: Tally
    settings_url: str = ""


@dataclass
class WrongInput:
    scope: Scope
    field: str
    count: int
    edit_url: str = ""

    @property
    def instead_of_a_name(self) -> str:
        return _NO_FIELDS.get(self.field, "")


def wrong_inputs(scope: Scope, user: User, most: int = SHOWN) -> list[WrongInput]:
    rows = UsageTotal.objects.filter(measure=Measure.FIELD, day__range=(scope.since, scope.until), **scope.only)
    sums = rows.values_list("tool_id", "agent_id", "key").annotate(times=Sum("count"))
    found = [
        WrongInput(scope.but(tool_id=tool_id, agent_id=agent_id), field, times)
        for tool_id, agent_id, field, times in sums.order_by("-times", "tool_id", "agent_id", "key")[:most]
    ]
    pages = _settings_pages([each.scope for each in found], user)
    for each in found:
        control = "description" if each.instead_of_a_name else described.PREFIX + each.field
        if each.scope in pages:
            each.edit_url = f"{pages[each.scope]}#id_{quote(control)}"
    return found


def for_the_front_page(days: int, user: User) -> list[WrongInput]:
    return wrong_inputs(Scope.last(days), user, SHOWN_FEW)


def lines(scope: Scope, column: str, tallies: Tallies, user: User) -> dict[str, Any]:
    """The busiest tools or agents. `column` says which."""
    named = [(name, tally) for name, tally in tallies.items() if name]
    named.sort(key=lambda each: (-each[1].calls - each[1].refusals, -sum(each[1].tokens.values()), each[0]))
    shown = [Line(scope.but(**{column: name}), tally) for name, tally in named[:SHOWN_IN_A_TABLE]]
    return {"shown": _with_settings(shown, user), "more": len(named) - len(shown)}


def largest_results(scope: Scope, reading: Reading, user: User) -> list[Line]:
    """By the 95th percentile."""
    column, tallies = _breakdown(scope, reading)
    found = [Line(scope.but(**{column: name}), tally) for name, tally in tallies.items() if name and tally.size]
    found.sort(key=lambda line: -buckets.percentile(line.tally.figures[Measure.SIZE], 95))
    return _with_settings(found[:SHOWN_FEW], user)


def always_approved(scope: Scope, pairs: Tallies, user: User) -> list[Line]:
    found = [
        Line(scope.but(tool_id=tool_id, agent_id=agent_id), tally)
        for (tool_id, agent_id), tally in pairs.items()
        if tally.is_always_approved
    ]
    found.sort(key=lambda line: -line.tally.asked)
    return _with_settings(found[:SHOWN], user)


def unused(scope: Scope, reading: Reading, user: User) -> dict[str, Any]:
    """The tools that are on and that nobody has asked for. For one tool, the agents on which that is so."""
    column, tallies = _breakdown(scope, reading)
    used = {name for name, tally in tallies.items() if tally.calls or tally.refusals}
    used.update(Call.objects.unfinished().filter(**scope.only).values_list(column, flat=True).distinct())
    switched_on = AgentTool.objects.filter(enabled=True, **scope.only).order_by().values_list(column, flat=True)
    names = sorted(set(switched_on.distinct()) - used)
    shown = [Line(scope.but(**{column: name}), Tally()) for name in names[:SHOWN]]
    return {"shown": _with_settings(shown, user), "more": len(names) - len(shown)}


def approvers(pairs: Tallies) -> list[dict[str, Any]]:
    """Those who have decided most. The totals hold their keys, so the names are those that they have now."""
    approved: Counter[str] = Counter()
    denied: Counter[str] = Counter()
    for tally in pairs.values():
        approved.update(tally.counts(Measure.APPROVED_BY))
        denied.update(tally.counts(Measure.DENIED_BY))
    keys = [key for key, _ in (approved + denied).most_common(SHOWN)]
    names = _usernames(keys)
    found: dict[str, dict[str, Any]] = {}
    for key in keys:
        label = "Applications' own users" if key == APPLICATION_USERS else names.get(key, "Deleted users")
        line = found.setdefault(label, {"label": label, "is_named": key in names, "approved": 0, "denied": 0})
        line["approved"] += approved[key]
        line["denied"] += denied[key]
    return list(found.values())


def _breakdown(scope: Scope, reading: Reading) -> tuple[str, Tallies]:
    if scope.tool_id:
        return "agent_id", reading.agents
    return "tool_id", reading.tools


def _usernames(keys: list[str]) -> dict[str, str]:
    model: Any = get_user_model()
    users = model._default_manager.filter(pk__in=set(keys) - {NOBODY, APPLICATION_USERS})
    return {str(user.pk): user.get_username() for user in users}


def _with_settings(found: list[Line], user: User) -> list[Line]:
    pages = _settings_pages([line.scope for line in found], user)
    for line in found:
        line.settings_url = pages.get(line.scope, "")
    return found


def _settings_pages(scopes: list[Scope], user: User) -> dict[Scope, str]:
    """For each that is about one tool on one agent, the page of those settings, if the user may open it."""
    wanted = {(each.tool_id, each.agent_id): each for each in scopes if each.tool_id and each.agent_id}
    if not (wanted and Editor(user).may_view):
        return {}
    tool_ids, agent_ids = zip(*wanted, strict=True)
    rows = AgentTool.objects.filter(tool_id__in=set(tool_ids), agent__in=set(agent_ids))
    return {
        wanted[tool_id, agent_id]: reverse("admin:tools_app_agenttool_change", args=[key])
        for key, tool_id, agent_id in rows.values_list("pk", "tool_id", "agent_id")
        if (tool_id, agent_id) in wanted
    }
