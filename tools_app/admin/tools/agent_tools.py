"""An agent tool on a page of its own, which needs no JavaScript and holds the row's history."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.html import format_html

from tools_app import catalog
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.model_admin import with_arguments
from tools_app.admin.common.versioned import WriterForm
from tools_app.admin.tools import after_saving
from tools_app.admin.tools.form import ToolForm
from tools_app.admin.tools.late_refusals import LateRefusals, refused
from tools_app.admin.tools.states import Standings, State, unready_rows
from tools_app.admin.toolsets import moving
from tools_app.models import AgentTool
from tools_app.setup import toolsets, use_variable

MOST_CHOICES = 600


class NewAgentToolForm(WriterForm):
    """The tool is picked from a list. If there are too many for that, its id is typed, and an error names near ones."""

    tool_id = forms.CharField(label="Tool", max_length=200, help_text="Its settings come on the next page.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        tools, field = catalog.select().summaries, self.fields["tool_id"]
        if len(tools) <= MOST_CHOICES:
            choices = sorted((tool.id, f"{tool.name} ({tool.id})") for tool in tools)
            field.widget = forms.Select(choices=[("", "---------"), *choices])
        else:
            field.help_text = f"Its id, or some words to search for. {field.help_text}"

    def clean_tool_id(self) -> str:
        tool_id, agent = str(self.cleaned_data["tool_id"]), self.cleaned_data.get("agent")
        if not catalog.find(tool_id):
            near = catalog.select(tool_id).ids[:10]
            raise forms.ValidationError("No tool has this id." + f" These match: {', '.join(near)}." * bool(near))
        if agent and not catalog.can_be_given(tool_id, agent.pk):
            raise forms.ValidationError("An agent can't ask itself.")
        return tool_id


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(State.NEEDS_SETTINGS.value, "On, but needs settings")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if self.value():
            return queryset.filter(pk__in=unready_rows().values("pk"))
        return queryset


class ToolPage(LateRefusals):
    """The base for an agent's and a toolset's tool."""

    change_form_template = "admin/tools_app/agenttool/change_form.html"
    tool_form: type[ToolForm] = ToolForm

    class Media:
        js = ("tools_app/admin_settings.js",)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """The owner's page locks the owner before its tools, so we take the same order."""
        if request.method == "POST" and object_id.isdecimal() and len(object_id) < 19:
            owners: Any = self.opts.get_field(self.model.OWNER).related_model
            list(owners.objects.select_for_update(of=["self"]).filter(tools=object_id).values_list("pk"))
        return super().get_object(request, object_id, from_field)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj is None:
            return super().get_form(request, obj, change, **kwargs)
        editor = Editor(request.user, model=self.model)
        return with_arguments(self.tool_form, user=request.user, editor=editor, refused=refused(request))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if obj and (obj.is_a_copy or not use_variable.may_reset(request.user, obj)):
            return False
        return super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        after_saving.warn(request, [obj])


@admin.register(AgentTool)
class AgentToolAdmin(ToolPage):
    form = NewAgentToolForm
    list_display = ("tool_id", "agent", "enabled", "approval", "toolset", "state")
    list_filter = (StateFilter, "enabled", "approval", "agent")
    list_select_related = ("agent",)
    search_fields = ("tool_id", "alias", "agent__id", "agent__name")

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        standings, tools = Standings(page.result_list), catalog.find_many(row.tool_id for row in page.result_list)
        for row in page.result_list:
            row.standing = standings.of(row, tools.get(row.tool_id))
        return page

    @admin.display(description="From toolset", ordering="from_toolset")
    def toolset(self, row: AgentTool) -> str | None:
        return row.from_toolset_id

    @admin.display(description="State")
    def state(self, row: Any) -> str:
        standing = getattr(row, "standing", None) or Standings([row]).of(row, catalog.find(row.tool_id))
        badge = '<span class="exulu-badge exulu-{}">{}</span> {}'
        return format_html(badge, standing.state.value, standing.label, standing.detail)

    def get_fields(self, request: HttpRequest, obj: AgentTool | None = None) -> tuple[str, ...]:
        return self.get_readonly_fields(request, obj) or ("agent", "tool_id")

    def get_readonly_fields(self, request: HttpRequest, obj: AgentTool | None = None) -> tuple[str, ...]:
        return ("agent", "tool_id", "state") if obj else ()

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(partial(moving.give_up_view, self))
        return [path("<int:key>/use-toolset/", view, name="tools_app_agenttool_use_toolset"), *super().get_urls()]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        row = context["original"]
        if row and not row.is_a_copy:
            context["replaced"] = toolsets.entries_for(row.agent_id, tool_id=row.tool_id).get(row.tool_id)
        return super().render_change_form(request, context, *args, **kwargs)

    def response_add(self, request: HttpRequest, obj: AgentTool, post_url_continue: str | None = None) -> HttpResponse:
        if "_addanother" not in request.POST:
            data = request.POST.copy()
            data["_continue"] = "1"
            request.POST = data  # type: ignore[assignment]
        return super().response_add(request, obj, post_url_continue)
