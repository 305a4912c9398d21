from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.common.forms import NamesField, TextField, text_area
from tools_app.admin.common.versioned import WriterForm
from tools_app.admin.rules import picking
from tools_app.agents.rules import checking
from tools_app.agents.rules.tokens import Path
from tools_app.models import Rule
from tools_app.models.agent_tool import Period
from tools_app.models.rule import MAX_APPROVALS, Then

_LISTS = ("tools", "agents", "after")
_CEL: dict[str, Any] = {"class": "vLargeTextField exulu-cel", "spellcheck": "false"}


class _HiddenText(forms.TextInput):
    """After Back, a browser restores a text control along with the others, but not a hidden input."""

    is_hidden = True


class RuleForm(WriterForm):
    """The script sends `picks` once a condition has been picked. They then take the place of what `when` holds."""

    picks = forms.CharField(widget=_HiddenText({"hidden": True}), required=False)
    tools = NamesField(help_text="Ids, with commas. A pattern such as erp_* also covers tools that come later.")
    agents = NamesField(label="Only on the agents", required=False, help_text="Ids, with commas. Empty means all.")
    when = TextField(
        label="Only if",
        required=False,
        widget=text_area(2, **_CEL),
        help_text="The condition, in the language CEL. Empty means always.",
    )
    after = NamesField(
        label="Only after the tools",
        required=False,
        help_text="One of them has run for the user in the same conversation, or in the past hour if there is none.",
    )
    total_of = forms.CharField(label="Add up", required=False, widget=forms.TextInput(_CEL))
    total_per = forms.ChoiceField(label="Within", required=False, choices=[("", "No total"), *Period.choices])
    total_by = forms.CharField(label="Keep a total for", required=False, widget=forms.TextInput(_CEL))

    class Meta:
        labels = {"total_over": "Limit"}
        widgets = {
            "reason": forms.TextInput({"class": "vLargeTextField"}),
            "total_over": forms.TextInput({"inputmode": "decimal"}),
        }
        help_texts = {
            "id": "Letters, digits, hyphens and underscores, such as large_refunds. It can't be changed later.",
            "total_over": "The rule applies to a call that takes the total past this. It counts from when you save.",
            "approvals": "They must come from different people. Nobody reviews their own call.",
            "reason": "The user, the model and the approvers read this.",
            "watch": "Record which calls it applies to, and neither hold nor deny any.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in _LISTS:
            if isinstance(self.initial.get(name), list):
                self.initial[name] = ", ".join(self.initial[name])
        if "approvals" in self.fields:
            self.fields["approvals"].widget.attrs.update(min=1, max=MAX_APPROVALS)
        self._wrong_pick: ValidationError | None = None
        if self.data.get("picks"):
            self._write_the_condition()
        if not self.instance._state.adding:
            self.merge()

    @cached_property
    def inputs(self) -> dict[Path, picking.Input]:
        tools = str(self.data.get("tools", "")).replace(",", " ").split()[: checking.MAX_NAMES]
        return picking.inputs_of(checking.tools_of(Rule(tools=tools), most=picking.MAX_TOOLS))

    def _write_the_condition(self) -> None:
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        try:
            data["when"] = picking.condition(data["picks"], self.inputs)
        except ValidationError as error:
            self._wrong_pick = error
        self.data = data

    def clean_when(self) -> str:
        if self._wrong_pick:
            raise self._wrong_pick
        return str(self.cleaned_data["when"])

    def clean_total_over(self) -> str:
        text = self.data.get("total_per") and self.cleaned_data["total_over"]
        if not text:
            return ""
        return str(picking.number(text))

    def complete_the_row(self) -> None:
        """The page hides these controls where they mean nothing, and they may still hold an earlier choice."""
        if self.instance.then != Then.REVIEW:
            self.instance.reviewer_group = None
            self.instance.approvals = 1
        if not self.instance.total_per:
            self.instance.total_of = self.instance.total_by = ""
