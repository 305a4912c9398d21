"""The tool catalog: every registered tool, a page for each, and suspending one."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from tools_app import catalog
from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.model_admin import SavingAdmin
from tools_app.admin.history.pages import HistoryPages
from tools_app.admin.tools import choosing, grid, tool_facts
from tools_app.admin.tools.form import declared_policy
from tools_app.admin.tools.states import Standings
from tools_app.definition.errors import Forbidden
from tools_app.definition.plain_json import storable
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Policy, SourceTool, Suspension, Tool
from tools_app.setup import suspending


class SuspendForm(forms.Form):
    reason = forms.CharField(max_length=500, help_text="Administrators see it. Callers don't.")
    cancel_calls = forms.BooleanField(label="Also cancel its unfinished calls", required=False)


@admin.register(Tool)
class ToolAdmin(SavingAdmin):
    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return Editor(request.user).may_view

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    def get_urls(self) -> list[URLPattern]:
        pages: dict[str, tuple[str, Any]] = {
            "changelist": ("", self.list_view),
            "grid": ("grid/", partial(grid.view, self)),
            "change": ("<tool_id>/change/", self.tool_view),
            "suspend": ("<tool_id>/suspend/", self.suspend_view),
            "lift": ("<tool_id>/lift/", require_POST(self.lift_view)),
        }
        return [
            path(route, self._guarded(view), name=f"tools_app_tool_{name}") for name, (route, view) in pages.items()
        ]

    def _guarded(self, view: Any) -> Any:
        def guarded(request: HttpRequest, **keys: str) -> Any:
            if not self.has_view_permission(request):
                raise PermissionDenied
            try:
                return view(request, *(storable(unquote(key)) for key in keys.values()))
            except Forbidden as refusal:
                raise PermissionDenied(refusal.detail) from None

        return self.admin_site.admin_view(guarded)

    def list_view(self, request: HttpRequest) -> HttpResponse:
        if request.method == "POST":
            choosing.press(request)
            return redirect(choosing.list_url(request))
        if "switch" in request.GET:
            return choosing.confirm(self, request)
        selection: Any = choosing.chosen(request.GET)
        page = Paginator(selection, 100).get_page(request.GET.get("p"))
        switched_on = AgentTool.objects.filter(enabled=True, tool_id__in=[tool.id for tool in page])
        counts = dict(switched_on.order_by().values_list("tool_id").annotate(Count("pk")))
        suspended = dict(Suspension.objects.values_list("tool_id", "reason"))
        routes = {each.id: each.route for each in selection.summaries}
        lines = [(it, declared_policy(it), counts.get(it.id, 0), suspended.get(it.id), routes[it.id]) for it in page]
        shown: dict[str, Any] = {"page": page, "lines": lines, **choosing.offer(request)}
        shown["hiding"] = set(_hidden_by(page).values_list("pk", flat=True))
        return own_pages.render(self, request, "tool/list", "Tool catalog", **shown)

    def tool_view(self, request: HttpRequest, tool_id: str) -> HttpResponse:
        tool = catalog.find(tool_id)
        rows = list(AgentTool.objects.filter(tool_id=tool_id).select_related("agent"))
        suspension = Suspension.objects.filter(pk=tool_id).first()
        if not (tool or rows or suspension):
            raise Http404
        standings = Standings(rows)
        shown: dict[str, Any] = {"tool": tool, "tool_id": tool_id, "suspension": suspension}
        shown["uses"] = [(row, _policy(row, tool), standings.of(row, tool)) for row in rows]
        if tool:
            shown |= {**tool_facts.describe(tool), "unset": standings.unset_client_variables(tool)}
            shown["hidden"] = _hidden_by([tool]).only("source").first()
        else:
            shown["was_imported"] = SourceTool.objects.filter(pk=tool_id).only("source").first()
        return own_pages.render(self, request, "tool/page", tool.name if tool else tool_id, **shown)

    def suspend_view(self, request: HttpRequest, tool_id: str) -> HttpResponse:
        if not request.user.has_perm("tools_app.add_suspension"):
            raise PermissionDenied
        tool = catalog.find(tool_id)
        if not tool:
            raise Http404
        back = own_pages.url_of(self, "change", tool_id)
        form = SuspendForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            count = suspending.suspend(tool_id, by=request.user, **form.cleaned_data)
            cancelled = ""
            if form.cleaned_data["cancel_calls"]:
                cancelled = f" Cancelled {count} call{pluralize(count)}."
            warning = ""
            if count:
                warning = " The action of any that had started may have happened."
            messages.success(request, f"Suspended {tool.name}.{cancelled}{warning}")
            return redirect(back)
        box = form.fields["cancel_calls"]
        box.help_text = (
            f"It has {suspending.unfinished_calls(tool_id).count()} now. Otherwise running calls finish, "
            "and waiting ones fail if their turn comes during the suspension."
        )
        if not request.user.has_perm("tools_app.cancel_call"):
            del form.fields["cancel_calls"]
        lead = "No agent will offer or run it until you lift the suspension. Their switches and settings stay."
        shown: dict[str, Any] = {"form": form, "lead": lead, "button": "Suspend everywhere", "back": back}
        return own_pages.render(self, request, "ask", f"Suspend {tool.name}", under=[(tool.name, back)], **shown)

    def lift_view(self, request: HttpRequest, tool_id: str) -> HttpResponse:
        suspending.lift(tool_id, by=request.user)
        messages.success(request, "The suspension is lifted.")
        known = catalog.find(tool_id)
        return redirect(own_pages.url_of(self, "change", tool_id) if known else own_pages.url_of(self, "changelist"))


def _hidden_by(tools: Iterable[ExuluTool]) -> QuerySet[SourceTool]:
    """The imported tools whose ids these tools in code have."""
    return SourceTool.objects.filter(is_gone=False, pk__in=[tool.id for tool in tools if not tool.source])


def _policy(row: AgentTool, tool: ExuluTool | None) -> str:
    if row.approval == Policy.DEFAULT:
        return declared_policy(tool)
    return row.get_approval_display()


@admin.register(Suspension)
class SuspensionAdmin(HistoryPages):
    """Shows only the history of suspensions. They are made, seen and lifted in the tool catalog."""

    history_words = {"+": "Suspended", "~": "Changed", "-": "Lifted"}

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {}

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if not str(url.name).endswith(("_add", "_delete"))]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:tools_app_tool_changelist")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(own_pages.url_of(self.admin_site.get_model_admin(Tool), "change", unquote(object_id)))
