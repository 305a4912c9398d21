from typing import Any

from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import ModelForm
from tools_app.definition.errors import Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Agent
from tools_app.setup import duplicating, use_variable


class DuplicateForm(ModelForm):
    class Meta:
        model = Agent
        fields = ("id", "name")


def view(owner: Any, request: HttpRequest, object_id: str) -> HttpResponse:
    may_read = owner.has_view_or_change_permission(request) and Editor(request.user).may_view
    if not (may_read and owner.has_add_permission(request)):
        raise PermissionDenied
    agent = Agent.objects.filter(pk=storable(unquote(object_id))).first()
    if not agent:
        raise Http404
    initial = {"id": f"{agent.pk[:59]}-copy", "name": f"{agent.name[:193]} (copy)"}
    form = DuplicateForm(request.POST or None, initial=initial)
    if form.is_valid():
        try:
            copy, left_out = duplicating.duplicate(
                agent, agent_id=form.instance.pk, name=form.instance.name, by=request.user
            )
        except Refusal as refusal:
            form.add_error(None, refusal.detail)
        else:
            messages.success(request, f"Made “{copy}”. Only superusers can use it until you open it to others.")
            owner.warn_if_the_id_was_used(request, copy)
            if left_out:
                why = f"Copying the settings of these needs {use_variable.IN_WORDS}"
                messages.warning(request, f"{why}, so they are off and unset: {', '.join(left_out)}.")
            if agent.skills.exists() and not copy.skills.exists():
                messages.warning(request, "It has no skills: giving them needs the permission “Can change skill”.")
            return redirect(own_pages.url_of(owner, "change", copy.pk))
    back = own_pages.url_of(owner, "change", agent.pk)
    lead = (
        "The copy gets the same model, skills, toolsets, tools and settings. It is closed to users until you open it."
    )
    page = {"form": form, "lead": lead, "button": "Duplicate", "back": back}
    return own_pages.render(owner, request, "ask", f"Duplicate {agent}", under=[(agent, back)], **page)
