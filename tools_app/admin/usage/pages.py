"""One page shows the usage of everything, of a tool, of an agent, or of a tool on an agent."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from tools_app import catalog
from tools_app.admin.calls.listing import SUGGESTED_IDS, LogAdmin
from tools_app.admin.usage import findings, reading
from tools_app.admin.usage.plots import Plotter
from tools_app.admin.usage.scope import Scope, ScopeForm
from tools_app.calls.usage.ledger import APPROVERS
from tools_app.models import Agent, Call, UsageTotal
from tools_app.models.usage import Measure

PERIODS = (7, 30, 90, 365)

_IN_A_LINE = (Measure.OUTCOME, Measure.REFUSAL, Measure.TIME, Measure.SIZE)
_OF_APPROVALS = (Measure.ANSWER, Measure.WAIT)
_OF_ONE = {
    "days": (*_IN_A_LINE, *_OF_APPROVALS, Measure.FAILURE, Measure.TOKENS),
    "pairs": (Measure.ANSWER, *APPROVERS),
}
# Times and sizes have many rows, and say little when all tools are taken together.
_OF_EVERYTHING = {
    "days": (Measure.REFUSAL, *_OF_APPROVALS, Measure.FAILURE, Measure.TOKENS),
    "tools": (Measure.REFUSAL,),
    "agents": (Measure.OUTCOME, Measure.REFUSAL, Measure.TOKENS),
    "pairs": _OF_ONE["pairs"],
}


@admin.register(UsageTotal)
class UsageAdmin(LogAdmin):
    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return self.admin_site.get_model_admin(Call).has_view_permission(request)

    def get_urls(self) -> list[URLPattern]:
        return [path("", self.admin_site.admin_view(self.changelist_view), name="tools_app_usagetotal_changelist")]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        form, agents = ScopeForm(request.GET), dict(Agent.objects.values_list("pk", "name"))
        shown: dict[str, Any] = {"agent_ids": list(agents), "tool_ids": catalog.select().ids[:SUGGESTED_IDS]}
        title = "Usage"
        if form.is_valid():
            title = _title(form.scope, agents)
            shown |= _context(form.scope, request.user)
            shown["unknown"] = _unknown(form.scope, agents)
            form = ScopeForm(initial=vars(form.scope))
        return self.page(request, "usage/page", title, form=form, **shown)


def _title(scope: Scope, agents: dict[str, str]) -> str:
    names = []
    if scope.tool_id:
        tool = catalog.find(scope.tool_id)
        names.append(tool.name if tool else scope.tool_id)
    if scope.agent_id:
        names.append(agents.get(scope.agent_id, scope.agent_id))
    return f"Usage of {' on '.join(names)}" if names else "Usage"


def _unknown(scope: Scope, agents: dict[str, str]) -> dict[str, str]:
    """A mistyped id would look like something unused. It isn't refused, since what is deleted keeps its totals."""
    unknown = {}
    if scope.tool_id and not catalog.find(scope.tool_id):
        unknown["tool"] = scope.tool_id
    if scope.agent_id and scope.agent_id not in agents:
        unknown["agent"] = scope.agent_id
    return unknown


def _context(scope: Scope, user: Any) -> dict[str, Any]:
    wanted: dict[str, tuple[Measure, ...]] = dict(_OF_EVERYTHING)
    if scope.tool_id:
        wanted = {**_OF_ONE, "agents": _IN_A_LINE}
    elif scope.agent_id:
        wanted = {**_OF_ONE, "tools": _IN_A_LINE}
    found = reading.read(scope, wanted)
    plotter = Plotter(scope, found.days, sees_refusals=user.has_perm("tools_app.view_refusedcall"))
    return {
        "scope": scope,
        "periods": [(days, Scope.last(days, scope.tool_id, scope.agent_id)) for days in PERIODS],
        "wider": [scope.but(**{name: ""}) for name in scope.only],
        "is_complete": found.is_complete,
        "whole": plotter.whole,
        "plots": plotter.plots(),
        "failures": plotter.whole.counts(Measure.FAILURE).items(),
        "refusals": plotter.whole.counts(Measure.REFUSAL).items(),
        "wrong_inputs": findings.wrong_inputs(scope, user),
        "largest": findings.largest_results(scope, found, user),
        "always_approved": findings.always_approved(scope, found.pairs, user),
        "approvers": findings.approvers(found.pairs),
        "unused": findings.unused(scope, found, user),
        "tools": None if scope.tool_id else findings.lines(scope, "tool_id", found.tools, user),
        "agents": findings.lines(scope, "agent_id", found.agents, user),
    }
