"""The pages that turn an agent's own tools into a toolset, and that give one of them up for its toolset's."""

from typing import Any

from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.utils.text import Truncator

from tools_app.admin.common import own_pages
from tools_app.admin.common.forms import ModelForm, TextField, digest, text_area
from tools_app.definition.errors import Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Agent, AgentTool, Toolset
from tools_app.models.fields import User
from tools_app.setup import toolsets, writer
from tools_app.setup.history import versions
from tools_app.setup.history.differences import Differences


class NewToolsetForm(ModelForm):
    class Meta:
        model = Toolset
        fields = ("id", "description")
        field_classes = {"description": TextField}
        widgets = {"description": text_area()}


def may_make(user: User) -> bool:
    needed = ("add_toolset", "add_toolsettool", "change_agent", "change_agenttool")
    return bool(user.has_perms([f"tools_app.{name}" for name in needed]))


@transaction.atomic
def make_view(pages: Any, request: HttpRequest, object_id: str) -> HttpResponse:
    if not may_make(request.user):
        raise PermissionDenied
    agent = get_object_or_404(Agent.objects.select_for_update(), pk=storable(unquote(object_id)))
    form = NewToolsetForm(request.POST or None, initial={"id": f"{agent.pk[:58]}_tools"})
    if form.is_valid():
        try:
            toolsets.make_from(agent, form.instance, by=request.user)
        except Refusal as refusal:
            form.add_error(None, refusal.detail)
        else:
            messages.success(request, f"Made the toolset {form.instance}. Choose it on other agents' pages.")
            return redirect(own_pages.url_of(pages.admin_site.get_model_admin(Toolset), "change", form.instance.pk))
    back = own_pages.url_of(pages, "change", agent.pk)
    page: dict[str, Any] = {"back": back, "lead": toolsets.NOTHING_TO_MOVE}
    names = [row.tool_id for row in toolsets.movable(agent)]
    if names:
        page |= {"form": form, "button": "Make the toolset"}
        page["lead"] = (
            f"The new toolset gets {len(names):,} tool{pluralize(names)} with the settings that are saved here. "
            "The agent gets the toolset, and nothing changes for its users. "
            f"The tools are: {Truncator(', '.join(names)).words(20)}"
        )
    return own_pages.render(pages, request, "ask", "Make a toolset", under=[(agent, back)], **page)


@transaction.atomic
def give_up_view(pages: Any, request: HttpRequest, key: int) -> HttpResponse:
    """Shows what would change, and does it once the same has been confirmed."""
    if not pages.has_change_permission(request):
        raise PermissionDenied
    agent = get_object_or_404(Agent.objects.select_for_update(of=["self"]), tools=key)
    row = get_object_or_404(AgentTool.objects.select_for_update(), pk=key)
    back = own_pages.url_of(pages, "change", key)
    if request.user.has_perm("tools_app.change_agent"):
        back = own_pages.url_of(pages.admin_site.get_model_admin(Agent), "change", agent.pk)
    entry = toolsets.entries_for(agent.pk, tool_id=row.tool_id).get(row.tool_id)
    if entry is None or row.is_a_copy:
        messages.info(request, f"“{row}” doesn't replace a toolset's tool, so nothing was changed.")
        return redirect(back)
    following = toolsets.given_up(row, entry)
    before, after = versions.of_row(row), versions.of_row(following)
    page: dict[str, Any] = {"back": back, "entry": entry, "version": digest(before, after)}
    if request.POST.get("version") == page["version"]:
        try:
            with writer.change(request.user) as change:
                change.save_tools([following])
        except Refusal as refusal:
            page["problem"] = refusal.detail
        else:
            messages.success(request, f"“{row}” follows the toolset {entry.toolset_id} now.")
            return redirect(back)
    elif request.method == "POST":
        page["problem"] = "Somebody changed this after you opened the page. Look at the difference again."
    page["differences"] = Differences().between(AgentTool, before, after)
    return own_pages.render(
        pages, request, "toolset/give_up", "Use the toolset's settings", under=[(row, back)], **page
    )
