from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.common.versioned import WriterForm
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.models import AgentTool, Skill


class SkillForm(WriterForm):
    class Meta:
        field_classes = {"instructions": TextField}
        widgets = {"instructions": text_area(16), "description": forms.TextInput({"class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.merge()


@admin.register(Skill)
class SkillAdmin(ConfigurationAdmin):
    form = SkillForm
    fields = ("name", "description", "instructions", "agents")
    list_display = ("name", "description", "given_to")
    list_filter = ("agents",)
    search_fields = ("name", "description")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("agents")

    @admin.display(description="Agents")
    def given_to(self, skill: Skill) -> str:
        return ", ".join(map(str, skill.agents.all())) or "None"

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        readers = AgentTool.objects.filter(tool_id="use_skill", enabled=True).values("agent")
        unable = ", ".join(map(str, form.instance.agents.exclude(pk__in=readers)))
        if unable:
            messages.warning(request, f"To read it, these need the tool Use skill switched on: {unable}.")
