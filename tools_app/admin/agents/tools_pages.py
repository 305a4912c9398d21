"""What the pages of an agent and of a toolset share: the list of tools, and the parts of it that are fetched."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path
from django.utils.http import urlencode
from django.views.decorators.http import require_GET

from tools_app import catalog
from tools_app.admin.agents.tool_list import ToolList, agent_id_of
from tools_app.admin.agents.tools_form import tool_prefix
from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.model_admin import with_arguments
from tools_app.admin.tools import after_saving, choosing
from tools_app.admin.tools.form import ToolForm
from tools_app.admin.tools.late_refusals import LateRefusals
from tools_app.definition.errors import Refusal
from tools_app.definition.plain_json import storable
from tools_app.models.agent_tool import TOOL_MODELS


class AdminWithTools(LateRefusals):
    """Its form is a `FormWithTools`."""

    class Media:
        js = ("tools_app/admin_settings.js", "tools_app/admin_tools.js")

    @property
    def _tool_model(self) -> Any:
        return TOOL_MODELS[self.model]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("id",) if obj else ()

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return with_arguments(super().get_form(request, obj, change, **kwargs), editor=self._editor(request, obj))

    def _editor(self, request: HttpRequest, owner: Any) -> Editor:
        if owner:
            may_save = self.has_change_permission(request, owner)
        else:
            may_save = self.has_add_permission(request)
        return Editor(request.user, read_only=not may_save, model=self._tool_model)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        form = context["adminform"].form
        if form.editor.may_view:
            context["tools"] = ToolList(form.stored, {}).context(form.editor, form.tool_forms)
            query = urlencode({self._tool_model.OWNER: form.stored.pk if form.stored else ""})
            for name, page in (("settings_url", "tool_settings"), ("list_url", "tool_list")):
                context[name] = f"{own_pages.url_of(self, page)}?{query}"
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        after_saving.warn(request, form.saved_tools)

    def get_urls(self) -> list[URLPattern]:
        view, name = self.admin_site.admin_view, f"tools_app_{self.opts.model_name}"
        return [
            path("tool-settings/", view(require_GET(self.tool_settings_view)), name=f"{name}_tool_settings"),
            path("tool-list/", view(self.tool_list_view), name=f"{name}_tool_list"),
            *super().get_urls(),
        ]

    def _asked_about(self, request: HttpRequest) -> tuple[Any, Editor]:
        """The agent or toolset whose page fetches a part of itself. It is None on the add page."""
        owner_id = storable(request.GET.get(self._tool_model.OWNER, ""))
        owner = None
        if owner_id:
            owner = self.model.objects.filter(pk=owner_id).first()
        editor = self._editor(request, owner)
        if owner_id:
            may_see = self.has_view_or_change_permission(request, owner)
        else:
            may_see = self.has_add_permission(request)
        if not (may_see and editor.may_view):
            raise PermissionDenied
        if owner_id and not owner:
            raise Http404
        return owner, editor

    def tool_list_view(self, request: HttpRequest) -> HttpResponse:
        """One page of the tools that the filters choose. A POST first switches all of those on or off."""
        owner, editor = self._asked_about(request)
        tools, shown = ToolList(owner, request.GET), {}
        if request.method == "POST":
            if owner is None or editor.read_only:
                raise PermissionDenied
            try:
                ids = tools.to_switch(on=request.POST.get("switch") == "on")
                shown["said"] = choosing.switch(request, owner.pk, ids, seen=tools.seen, of=self.model)
            except Refusal as refusal:
                shown["said"] = refusal.detail
            tools = ToolList(owner, request.GET)
        return render(request, "admin/tools_app/agent/tool_list.html", {"tools": tools.context(editor, {}), **shown})

    def tool_settings_view(self, request: HttpRequest) -> HttpResponse:
        """One tool's form, which the page fetches when it is opened."""
        (owner, editor), tool_id = self._asked_about(request), storable(request.GET.get("tool", ""))
        row = owner.tools.filter(tool_id=tool_id).first() if owner else None
        if not (row or catalog.can_be_given(tool_id, agent_id_of(owner))):
            raise Http404
        row = row or editor.model(tool_id=tool_id)
        form = ToolForm(instance=row, prefix=tool_prefix(tool_id), user=request.user, editor=editor)
        return render(request, "admin/tools_app/agent/tool_panel.html", {"form": form})
