from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.text import Truncator
from django.views.decorators.http import require_GET
from oauth2_provider.models import AbstractApplication

from tools_app.admin.agents import chatting, duplicate
from tools_app.admin.agents.form import AgentForm
from tools_app.admin.agents.tools_pages import AdminWithTools
from tools_app.admin.common import own_pages
from tools_app.admin.toolsets import moving
from tools_app.models import Agent, AgentTool
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup import toolsets, use_variable
from tools_app.setup.history import restoring

LISTED_ON_DELETION = 100


def _csrf_token(request: HttpRequest) -> HttpResponse:
    """Our forms fetch a token just before they are sent, which also tells them whether the session has ended."""
    return JsonResponse({"token": get_token(request)})


def _warn_of_replaced_tools(request: HttpRequest, agent: Agent) -> None:
    own = agent.tools.filter(from_toolset=None).values("tool_id")
    names = sorted(toolsets.entries_for(agent.pk, tool_id__in=own))
    if names:
        listed = Truncator(", ".join(names)).words(10)
        messages.warning(request, f"It keeps its own switch and settings, in place of a toolset's, for: {listed}")


@admin.register(Agent)
class AgentAdmin(AdminWithTools):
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
        ("Toolsets", {"fields": ("toolsets",)}),
    )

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

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        form = context["adminform"].form
        if form.stored:
            context["reach"] = chatting.reach(request, form.stored.pk)
            context["skills"] = form.stored.skills.only("name", "description")
            context["may_make_toolset"] = moving.may_make(request.user)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if "toolsets" in form.changed_data:
            _warn_of_replaced_tools(request, obj)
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
        if count <= LISTED_ON_DELETION and not rows.exclude(from_toolset=None).exists():
            return super().get_deleted_objects(objs, request)
        may_delete = request.user.has_perm("tools_app.delete_agenttool")
        may_delete = may_delete and all(use_variable.may_reset(request.user, row) for row in rows)
        lines = [*(f"Agent: {agent}" for agent in objs), f"The switches and settings of {count:,} tools"]
        return lines, {"agents": len(objs), "agent tools": count}, set() if may_delete else {"agent tool"}, []

    def get_urls(self) -> list[URLPattern]:
        making = self.admin_site.admin_view(partial(moving.make_view, self))
        duplicating = self.admin_site.admin_view(partial(duplicate.view, self))
        chat = self.admin_site.admin_view(require_GET(partial(chatting.view, self)))
        return [
            path("csrf-token/", self.admin_site.admin_view(_csrf_token), name="tools_app_agent_csrf_token"),
            path("<object_id>/make-toolset/", making, name="tools_app_agent_make_toolset"),
            path("<object_id>/duplicate/", duplicating, name="tools_app_agent_duplicate"),
            path("<object_id>/chat/", chat, name="tools_app_agent_chat"),
            *super().get_urls(),
        ]
