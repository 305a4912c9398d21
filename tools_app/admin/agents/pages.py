from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_GET
from oauth2_provider.models import AbstractApplication

from tools_app import catalog
from tools_app.admin.agents import chatting, duplicate
from tools_app.admin.agents.form import AgentForm, tool_prefix
from tools_app.admin.agents.tool_list import ToolList
from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.model_admin import with_arguments
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.admin.tools import choosing
from tools_app.admin.tools.form import ToolForm
from tools_app.admin.tools.states import warn_of_missing_settings
from tools_app.definition.errors import Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Agent, AgentTool
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup.history import restoring

LISTED_ON_DELETION = 100


def _csrf_token(request: HttpRequest) -> HttpResponse:
    """Our forms fetch a token just before they are sent, which also tells them whether the session has ended."""
    return JsonResponse({"token": get_token(request)})


@admin.register(Agent)
class AgentAdmin(ConfigurationAdmin):
    form = AgentForm
    change_form_template = "admin/tools_app/agent/change_form.html"
    list_display = ("name", "id", "model_name", "tools_on", "who_may_use")
    list_filter = ("open_to_all",)
    search_fields = ("id", "name", "description")
    ordering = ("id",)
    fieldsets = (
        (None, {"fields": ("id", "name", "description", "tool_search")}),
        ("Who may use it", {"fields": ("open_to_all", "groups", "applications")}),
        (
            "Model",
            {
                "description": "Optional. With a model the agent can chat, and other agents can ask it.",
                "fields": (*MODEL_FIELDS, "instructions", "step_limit"),
            },
        ),
    )

    class Media:
        js = ("tools_app/admin_settings.js", "tools_app/admin_tools.js")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        agents = super().get_queryset(request).prefetch_related("groups", "applications")
        return agents.annotate(tools_on=Count("tools", filter=Q(tools__enabled=True)))  # type: ignore[no-any-return]

    @admin.display(description="Tools switched on", ordering="tools_on")
    def tools_on(self, agent: Any) -> int:
        return int(agent.tools_on)

    @admin.display(description="Who may use it")
    def who_may_use(self, agent: Agent) -> str:
        people = ["Everyone who signs in"] if agent.open_to_all else list(agent.groups.all())
        return ", ".join(map(str, [*people, *agent.applications.all()])) or "Only superusers"

    def get_readonly_fields(self, request: HttpRequest, obj: Agent | None = None) -> tuple[str, ...]:
        return ("id",) if obj else ()

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_manytomany(db_field, request, **kwargs)
        field.widget.attrs["size"] = 3
        if db_field.name == "applications":  # Whoever signs in through a web or browser app calls as themselves.
            backends = Q(authorization_grant_type=AbstractApplication.GRANT_CLIENT_CREDENTIALS)
            listed = Q(pk__in=Agent.objects.values("applications"))
            field.queryset = field.queryset.filter(backends | listed)
            field.help_text = "These backends may use it, as themselves and for their own users."
        return field

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name == "applications":
            field.widget.can_add_related = False  # A popup would close before its secret was copied.
        if db_field.name == "model_key":
            field.help_text = "The variable that holds the provider's API key. A local model may need none."
        return field

    def get_form(self, request: HttpRequest, obj: Agent | None = None, change: bool = False, **kwargs: Any) -> Any:
        return with_arguments(super().get_form(request, obj, change, **kwargs), editor=self._editor(request, obj))

    def _editor(self, request: HttpRequest, agent: Agent | None) -> Editor:
        if agent:
            may_save = self.has_change_permission(request, agent)
        else:
            may_save = self.has_add_permission(request)
        return Editor(request.user, read_only=not may_save)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        form = context["adminform"].form
        if form.stored:
            context["reach"] = chatting.reach(request, form.stored.pk)
            context["skills"] = form.stored.skills.only("name", "description")
        if form.editor.may_view:
            context["tools"] = ToolList(form.stored, {}).context(form.editor, form.tool_forms)
            query = {"agent": form.stored.pk if form.stored else ""}
            for name, page in (("settings_url", "tool_settings"), ("list_url", "tool_list")):
                context[name] = reverse(f"{self.admin_site.name}:tools_app_agent_{page}", query=query)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        warn_of_missing_settings(request, form.saved_tools)
        if not change:
            self.warn_if_the_id_was_used(request, obj)

    def warn_if_the_id_was_used(self, request: HttpRequest, agent: Agent) -> None:
        deleted = restoring.restorable(Agent).filter(id=agent.pk).first()
        if deleted:
            warning = (
                "A deleted agent, “{}”, had the id {}. Its calls and history now show under this one, and programs "
                'that used it reach this one. You can still <a href="{}">restore it in its place</a>.'
            )
            url = own_pages.url_of(self, "revert", deleted.pk)
            messages.warning(request, format_html(warning, deleted.name, agent.pk, url))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list each of an agent's tools, and there may be thousands."""
        rows = AgentTool.objects.filter(agent__in=[agent.pk for agent in objs])
        count = rows.count()
        if count <= LISTED_ON_DELETION:
            return super().get_deleted_objects(objs, request)
        owner = self.admin_site.get_model_admin(AgentTool)
        may_delete = all(owner.has_delete_permission(request, row) for row in (None, *rows))
        lines = [*(f"Agent: {agent}" for agent in objs), f"The switches and settings of {count:,} tools"]
        return lines, {"agents": len(objs), "agent tools": count}, set() if may_delete else {"agent tool"}, []

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_GET(self.tool_settings_view))
        duplicating = self.admin_site.admin_view(partial(duplicate.view, self))
        chat = self.admin_site.admin_view(require_GET(partial(chatting.view, self)))
        return [
            path("csrf-token/", self.admin_site.admin_view(_csrf_token), name="tools_app_agent_csrf_token"),
            path("tool-settings/", view, name="tools_app_agent_tool_settings"),
            path("tool-list/", self.admin_site.admin_view(self.tool_list_view), name="tools_app_agent_tool_list"),
            path("<object_id>/duplicate/", duplicating, name="tools_app_agent_duplicate"),
            path("<object_id>/chat/", chat, name="tools_app_agent_chat"),
            *super().get_urls(),
        ]

    def _asked_about(self, request: HttpRequest) -> tuple[Agent | None, Editor]:
        """The agent whose page fetches a part of itself. It is None on the add page."""
        agent_id = storable(request.GET.get("agent", ""))
        agent = None
        if agent_id:
            agent = Agent.objects.filter(pk=agent_id).first()
        editor = self._editor(request, agent)
        if agent_id:
            may_see = self.has_view_or_change_permission(request, agent)
        else:
            may_see = self.has_add_permission(request)
        if not (may_see and editor.may_view):
            raise PermissionDenied
        if agent_id and not agent:
            raise Http404
        return agent, editor

    def tool_list_view(self, request: HttpRequest) -> HttpResponse:
        """One page of the tools that the filters choose. A POST first switches all of those on or off."""
        agent, editor = self._asked_about(request)
        tools, shown = ToolList(agent, request.GET), {}
        if request.method == "POST":
            if agent is None or editor.read_only:
                raise PermissionDenied
            try:
                ids = tools.to_switch(on=request.POST.get("switch") == "on")
                shown["said"] = choosing.switch(request, agent.pk, ids, seen=tools.seen)
            except Refusal as refusal:
                shown["said"] = refusal.detail
            tools = ToolList(agent, request.GET)
        return render(request, "admin/tools_app/agent/tool_list.html", {"tools": tools.context(editor, {}), **shown})

    def tool_settings_view(self, request: HttpRequest) -> HttpResponse:
        """One tool's form, which the agent's page fetches when it is opened."""
        (agent, editor), tool_id = self._asked_about(request), storable(request.GET.get("tool", ""))
        row = agent.tools.filter(tool_id=tool_id).first() if agent else None
        if not (row or catalog.can_be_given(tool_id, agent.pk if agent else "")):
            raise Http404
        row = row or AgentTool(tool_id=tool_id)
        form = ToolForm(instance=row, prefix=tool_prefix(tool_id), user=request.user, editor=editor)
        return render(request, "admin/tools_app/tool_settings.html", {"form": form, "in_place": True})
