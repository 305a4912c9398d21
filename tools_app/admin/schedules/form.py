from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app import catalog
from tools_app.admin.calls.trying_form import InputsForm
from tools_app.admin.common.versioned import WriterForm
from tools_app.agents import offering
from tools_app.calls.scheduling import inputs, times
from tools_app.definition.errors import FieldError, InvalidInputs, Refusal
from tools_app.definition.tool import ExuluTool
from tools_app.models import Schedule
from tools_app.setup import schedules

ENTER_AGAIN = "Enter the secret in place of ***. A stored one is kept only while no input changes."


class ScheduleForm(WriterForm):
    """`draft` is what a new schedule starts from. The agent and the tool have been chosen by then."""

    username = forms.CharField(
        label="Runs as",
        required=False,
        help_text="A username. The calls have this person's access, and wait for them if they need approval. "
        "Only a superuser may name somebody else.",
    )

    class Meta:
        widgets = {
            "cron": forms.TextInput({"class": "vTextField", "spellcheck": "false", "placeholder": "0 2 * * *"}),
            "time_zone": forms.TextInput({"class": "vTextField", "list": "exulu-zones"}),
        }
        help_texts = {
            "id": "Letters, digits, hyphens and underscores, such as nightly_report. It can't be changed later.",
            "cron": "Minute, hour, day of the month, month and day of the week. 30 7 * * MON-FRI is 07:30 on weekdays.",
        }

    def __init__(self, *args: Any, draft: Schedule | None = None, **kwargs: Any) -> None:
        kwargs["instance"] = kwargs.get("instance") or draft
        super().__init__(*args, **kwargs)
        schedule = self.instance
        self.initial["username"] = schedule.user.get_username() if schedule.user else ""
        self.tool = catalog.find(schedule.tool_id)
        self.row = schedules.row_of(schedule)
        self.shown_inputs = inputs.shown(schedule.inputs, self.tool)

        # The inputs' controls are fields of this form too, so that a colleague's changes to them are merged.
        blank = self._inputs_form(None)
        self._input_names = {blank.add_prefix(name) for name in blank.fields}
        for name, field in blank.fields.items():
            self.fields[blank.add_prefix(name)] = forms.CharField(
                label=name, initial=field.initial, widget=field.widget, required=False, strip=False
            )
        if not schedule._state.adding:
            self.merge()
        self.inputs_form = blank
        if self.is_bound:
            self.inputs_form = self._inputs_form(self.data)

    def _inputs_form(self, data: Any) -> InputsForm:
        schema: dict[str, Any] = {"additionalProperties": False}
        if self.tool:
            schema = offering.as_listed(self.tool, self.row).json_schema
        form = InputsForm(schema, data, inputs=self.shown_inputs, keeps_stars=True)
        for field in form.fields.values():
            field.widget.attrs["autocomplete"] = "off"  # As `merge` does, or Back would bring old entries back.
        return form

    def clean_cron(self) -> str:
        return " ".join(self.cleaned_data["cron"].split())

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if not name:
            self.instance.user = None
            return name
        try:
            self.instance.user = schedules.user_named(name, self.user)
        except Refusal as refusal:
            raise ValidationError(refusal.detail) from None
        return name

    def clean(self) -> dict[str, Any] | None:
        if self.tool and self._has_new_inputs(self.tool):
            self._take_the_inputs(self.tool)
            if self.inputs_form.errors:
                self.add_error(None, "Correct the inputs below.")
        else:
            self.inputs_form = self._inputs_form(None)
        if self.errors:  # The writer won't be asked, and the page should name all that is wrong at once.
            self._check_the_times()
        return super().clean()

    def _check_the_times(self) -> None:
        cron, time_zone = self.cleaned_data.get("cron"), self.cleaned_data.get("time_zone")
        if cron and time_zone:
            for name, problem in times.problems(cron, time_zone).items():
                self.add_error(name, problem)

    def _has_new_inputs(self, tool: ExuluTool) -> bool:
        """Controls can't show every value, such as null. So sound inputs that nobody has touched stay as stored."""
        if self.instance._state.adding or not self._input_names.isdisjoint(self.changed_data):
            return True
        return not self.cleaned_data.get("paused") and bool(self._input_errors(tool))

    def _take_the_inputs(self, tool: ExuluTool) -> None:
        entered = self.inputs_form
        if not entered.is_valid():
            return
        try:
            inputs.put(self.instance, entered.inputs, tool)
            inputs.real(self.instance, tool)
            errors = self._input_errors(tool)
        except InvalidInputs as refusal:
            errors = refusal.errors
        except inputs.SecretsMissing:
            starred = [name for name, value in entered.inputs.items() if inputs.has_stars(value)]
            errors = [{"field": name, "message": ENTER_AGAIN} for name in starred]
        for error in errors:
            entered.place(error)

    def _input_errors(self, tool: ExuluTool) -> list[FieldError]:
        try:
            return inputs.errors(self.instance, tool, self.row)
        except Refusal:  # The user lacks a value that the tool takes, and the writer will say so.
            return []

    def add_problem(self, name: str, problem: str) -> None:
        if name == "user":
            name = "username"
        super().add_problem(name, problem)
