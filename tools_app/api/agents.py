"""Agents and their tools."""

from typing import Any

from django.http import HttpResponse
from rest_framework.request import Request

from tools_app.agents import access
from tools_app.api import pagination, shapes
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import list_of, operation
from tools_app.calls.approving import approvals
from tools_app.catalog import Summary
from tools_app.definition import dialects
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent
from tools_app.models.fields import User
from tools_app.people import confinement, scopes


class AgentList(Endpoint):
    scope = scopes.READ

    @operation("list_agents", {200: list_of(shapes.Agent)}, query=shapes.PageQuery)
    def get(self, request: Request) -> HttpResponse:
        """The agents that the caller may use."""
        agents = Agent.objects.usable_by(self.caller.user).filter(**confinement.narrowing(self.caller.user, "pk"))
        return pagination.page(self, agents, "id", _agent)


class AgentDetail(Endpoint):
    scope = scopes.READ

    @operation("get_agent", {200: shapes.Agent})
    def get(self, request: Request, agent: str) -> HttpResponse:
        return json_response(_agent(access.agent_for(self.caller.user, agent)))


class ToolList(Endpoint):
    scope = scopes.READ

    @operation("list_tools", {200: shapes.ToolList}, query=shapes.ToolsQuery)
    def get(self, request: Request, agent: str) -> HttpResponse:
        """The tools that are switched on and ready, in one page. With `q`, those that match it best."""
        query = self.query(shapes.ToolsQuery)
        offers = _offers(access.agent_for(self.caller.user, agent), self.caller.user, query)
        if query.dialect:
            described = ((offer.tool, offer.description) for offer in offers)
            results, omitted = dialects.translate(described, query.dialect, strict=query.strict)
            notes = {"omitted": omitted, "warnings": dialects.warnings(len(results), query.dialect)}
            return json_response({"results": results, "next": None, **{key: notes[key] for key in notes if notes[key]}})
        return json_response({"results": [_tool(offer) for offer in offers], "next": None})


def _offers(agent: Agent, user: User, query: shapes.ToolsQuery) -> list[access.Offer]:
    if query.q and query.q.strip():
        limit = min(query.limit, shapes.MAX_HITS)
        return access.search(agent, user, query.q, limit, lambda tool: _matches(tool, tool.description, query))
    return [each for each in access.offers(agent, user) if _matches(each.tool, each.description, query)]


def _matches(tool: ExuluTool | Summary, description: str, query: shapes.ToolsQuery) -> bool:
    if (query.type or tool.type) != tool.type or (query.category or tool.category) != tool.category:
        return False
    words = (query.search or "").casefold().split()
    return all(word in f"{tool.id} {tool.name} {description}".casefold() for word in words)


def _agent(agent: Agent) -> dict[str, Any]:
    return {"id": agent.pk, "name": agent.name, "description": agent.description}


def _tool(offer: access.Offer) -> dict[str, Any]:
    tool, approval = offer.tool, approvals.in_general(offer.tool, offer.row, offer.rules)
    return {
        "id": tool.id,
        "tool_id": offer.row.tool_id,
        "name": tool.name,
        "description": offer.description,
        "type": tool.type,
        "category": tool.category,
        "input_schema": tool.json_schema,
        "approval": approval,
        "needs_approval": approval != "never",
        "background": tool.background,
    }
