from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.template.defaultfilters import pluralize
from django.utils.text import Truncator

from tools_app.admin.agents.tools_form import FormWithTools
from tools_app.admin.agents.tools_pages import AdminWithTools
from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.tools.agent_tools import ToolPage
from tools_app.admin.tools.form import ToolForm
from tools_app.definition.errors import Forbidden
from tools_app.models import Agent, AgentTool, Toolset, ToolsetTool
from tools_app.people import permissions
from tools_app.setup import permitting


class ToolsetForm(FormWithTools):
    class Meta:
        field_classes = {"description": TextField}
        widgets = {"description": text_area()}


class ToolsetToolForm(ToolForm):
    class Meta(ToolForm.Meta):
        model: Any = ToolsetTool


def _reach(request: HttpRequest, toolset_id: str, **of_tools: str) -> dict[str, Any]:
    """The agents that a save will reach. Each knows how many of these tools it has `replaced` with its own."""
    tool_ids = ToolsetTool.objects.filter(toolset=toolset_id, **of_tools).values("tool_id")
    own = AgentTool.objects.filter(agent__toolsets=toolset_id, from_toolset=None, tool_id__in=tool_ids)
    replaced = dict(own.order_by().values_list("agent").annotate(Count("pk")))
    agents = [(agent, replaced.get(agent.pk)) for agent in Agent.objects.filter(toolsets=toolset_id).only("name")]
    return {"agents": agents, "may_view": permissions.may_view(request.user, Agent)}


@admin.register(Toolset)
class ToolsetAdmin(AdminWithTools):
    form = ToolsetForm
    change_form_template = "admin/tools_app/toolset/change_form.html"
    fields = ("id", "description")
    list_display = ("id", "about", "tools_on", "agent_count")
    search_fields = ("id", "description")
    ordering = ("id",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """The agents are counted in a subquery, since a second join would give a row for each tool on each agent."""
        links: Any = Agent.toolsets.through.objects.filter(toolset=OuterRef("pk")).values("toolset")
        agents = Subquery(links.annotate(count=Count("*")).values("count"))
        tools = Count("tools", filter=Q(tools__enabled=True))
        toolsets: QuerySet[Any] = (
            super().get_queryset(request).annotate(tools_on=tools, agent_count=Coalesce(agents, 0))
        )
        return toolsets

    @admin.display(description="Description")
    def about(self, toolset: Toolset) -> str:
        return Truncator(toolset.description).chars(120)

    @admin.display(description="Tools switched on", ordering="tools_on")
    def tools_on(self, toolset: Any) -> int:
        return int(toolset.tools_on)

    @admin.display(description="Agents", ordering="agent_count")
    def agent_count(self, toolset: Any) -> int:
        return int(toolset.agent_count)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        stored = context["adminform"].form.stored
        if stored:
            context["reach"] = _reach(request, stored.pk)
        return super().render_change_form(request, context, *args, **kwargs)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list each agent's copy of each tool."""
        lines: list[Any] = []
        lacking = set()
        for toolset in objs:
            agents, count = list(toolset.agents.all()), toolset.tools.count()
            lost = [f"The switches and settings of {count:,} tool{pluralize(count)}"]
            if permissions.may_view(request.user, Agent):
                lost += [f"{agent.full_name} loses the tools that it has from here" for agent in agents]
            lines += [f"Toolset: {toolset}", lost]
            try:
                permitting.require_for_deletion(request.user, toolset)
            except Forbidden as refusal:
                lacking.add(f"the tools of {toolset}. {refusal.detail}")
        return lines, {"toolsets": len(objs)}, lacking, []


@admin.register(ToolsetTool)
class ToolsetToolAdmin(ToolPage):
    """It isn't in the menu, since a toolset's page has all its tools. Histories and warnings link here."""

    tool_form = ToolsetToolForm
    fields = readonly_fields = ("toolset", "tool_id")
    list_display = ("tool_id", "toolset", "enabled", "approval")
    list_filter = ("toolset",)
    search_fields = ("tool_id",)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {}

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        entry = context["original"]
        context["reach"] = _reach(request, entry.toolset_id, tool_id=entry.tool_id)
        return super().render_change_form(request, context, *args, **kwargs)
