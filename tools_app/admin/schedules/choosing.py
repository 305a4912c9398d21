"""The first step of adding a schedule: its agent and its tool, on which the rest of the form depends."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils import timezone

from tools_app import catalog
from tools_app.admin.common.editor import Editor
from tools_app.agents import offering
from tools_app.calls.scheduling import inputs
from tools_app.definition.plain_json import storable
from tools_app.models import Agent, AgentTool, Schedule
from tools_app.models.fields import User
from tools_app.people import permissions

SUGGESTED = 2000


class ToolChoice(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.none())
    tool = forms.CharField(
        max_length=64,
        widget=forms.TextInput({"class": "vTextField", "list": "exulu-tools", "autocomplete": "off"}),
        help_text="Its id, or its alias on this agent.",
    )

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.agents = Agent.objects.all()
        if not Editor(user).may_view:  # The next step shows how the agent has set the tool up.
            self.agents = Agent.objects.usable_by(user)
        self.fields["agent"] = forms.ModelChoiceField(self.agents, empty_label=None)

    def clean(self) -> None:
        agent, name = self.cleaned_data.get("agent"), self.cleaned_data.get("tool")
        if agent and name:
            self.cleaned_data["tool"] = offering.id_behind(name, agent.pk)
            if not catalog.find(self.cleaned_data["tool"]):
                self.add_error("tool", f"There is no tool {name!r}.")

    def suggestions(self) -> Any:
        switched_on = AgentTool.objects.filter(enabled=True, agent__in=self.agents).order_by("tool_id")
        return switched_on.values_list("tool_id", flat=True).distinct()[:SUGGESTED]


def choice_in(request: HttpRequest) -> ToolChoice:
    data = request.POST or request.GET
    if "tool" in data:
        return ToolChoice(request.user, data)
    return ToolChoice(request.user, initial={"agent": data.get("agent")})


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
        draft.inputs = inputs.shown(original.inputs, catalog.find(original.tool_id))
        draft.cron, draft.time_zone = original.cron, original.time_zone
    return draft
