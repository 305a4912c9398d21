"""The first step of adding a schedule: its agent and its tool, on which the rest of the form depends."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils import timezone

from tools_app import catalog
from tools_app.agents import offering
from tools_app.definition.plain_json import storable
from tools_app.models import Agent, AgentTool, Schedule
from tools_app.people import permissions

SUGGESTED = 2000


class ToolChoice(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.all(), empty_label=None)
    tool = forms.CharField(
        max_length=64,
        widget=forms.TextInput({"class": "vTextField", "list": "exulu-tools", "autocomplete": "off"}),
        help_text="Its id, or its alias on this agent.",
    )

    def clean(self) -> None:
        agent, name = self.cleaned_data.get("agent"), self.cleaned_data.get("tool")
        if agent and name:
            self.cleaned_data["tool"] = offering.id_behind(name, agent.pk)
            if not catalog.find(self.cleaned_data["tool"]):
                self.add_error("tool", f"There is no tool {name!r}.")

    def suggestions(self) -> Any:
        switched_on = AgentTool.objects.filter(enabled=True).order_by("tool_id")
        return switched_on.values_list("tool_id", flat=True).distinct()[:SUGGESTED]


def choice_in(request: HttpRequest) -> ToolChoice:
    data = request.POST or request.GET
    if "tool" in data:
        return ToolChoice(data)
    return ToolChoice(initial={"agent": data.get("agent")})


def draft_for(request: HttpRequest) -> Schedule | None:
    """What the form starts from, once the choice is made. A duplicate has neither the user nor the secrets."""
    choice = choice_in(request)
    if not choice.is_valid():
        return None
    draft = Schedule(user_id=request.user.pk, time_zone=timezone.get_default_timezone_name())
    draft.agent_id = choice.cleaned_data["agent"].pk
    draft.tool_id = choice.cleaned_data["tool"]
    original = Schedule.objects.filter(pk=storable(request.GET.get("like", ""))).first()
    if original and permissions.may_view(request.user, Schedule):
        draft.inputs, draft.cron, draft.time_zone = original.inputs, original.cron, original.time_zone
    return draft
