"""One config param in a form: a control of its type, and a box that gives it back to the default."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.common.forms import TextField, text_area, with_plain_newlines
from tools_app.agents.rules import slips
from tools_app.definition import plain_json
from tools_app.definition.params import ConfigParam
from tools_app.models import AgentTool, Variable


def _number(text: str) -> int | float:
    slip = slips.in_a_number(text.strip())
    if slip:
        raise ValidationError(slip)
    try:
        if re.fullmatch(r"\s*[-+]?\d+\s*", text):
            return int(text)
        return float(text)
    except ValueError:
        raise ValidationError("Enter a number, such as 3 or 0.7.") from None


def _json(text: str) -> Any:
    try:
        return plain_json.loads(text)
    except ValueError as error:
        raise ValidationError(f"This is not JSON. {error}") from None


READERS: dict[str, Callable[[Any], Any]] = {
    "boolean": lambda entry: entry in {True, "true"},
    "string": str,
    "number": _number,
    "json": _json,
    "variable": int,
}


class Setting:
    """The form fields for one param.

    An *entry* is a value as its control holds it: text, or a checkbox's state. A *misfit* is a stored value that no
    longer has the param's type.
    """

    def __init__(self, param: ConfigParam, row: AgentTool, variables: Mapping[int, Variable]) -> None:
        self.param = param
        self.name, self.box_name = f"config-{param.name}", f"default-{param.name}"
        self._row, self._variables = row, variables
        self.is_stored = param.name in row.config or param.name in row.variables
        if param.type == "variable":
            self._stored = row.variables.get(param.name)
            fits = self._stored in variables
        else:
            self._stored = row.config.get(param.name)
            fits = param.name in row.config and param.fits(self._stored)
        self.misfit = self._misfit() if self.is_stored and not fits else ""
        self.default_entry = self._blank if param.default is None or self.misfit else self._entry(param.default)
        self.entry = self._entry(self._stored) if fits else self.default_entry

    @property
    def is_checkbox(self) -> bool:
        # A checkbox can't be blank, so it would suggest a value where the stored one doesn't fit.
        return self.param.type == "boolean" and not self.misfit

    @property
    def default_text(self) -> str:
        if self.param.default is None:
            return ""
        return json.dumps(self.param.default, ensure_ascii=False)

    def fields(self, *, locked: bool) -> dict[str, forms.Field]:
        fields = {self.name: self._control(locked, label=self.param.name, initial=self.entry)}
        if self.param.type != "variable" or self.misfit:
            label = "Use the default" if self.default_text else "Leave unset"
            fields[self.box_name] = forms.BooleanField(label=label, initial=not self.is_stored)
        for field in fields.values():
            field.required, field.disabled = False, locked
        return fields

    def store(self, cleaned: Mapping[str, Any]) -> None:
        """Puts what was entered in the row, or raises ValidationError."""
        entry = cleaned[self.name]
        untouched = entry == self.entry
        # Without JavaScript the box stays ticked while somebody types, and then what they typed wins.
        to_default = cleaned.get(self.box_name) and (self.is_stored or untouched)
        is_picked = self.param.type == "variable" or self.param.choices
        if to_default or (is_picked and not entry and not self.misfit):
            self._row.config.pop(self.param.name, None)
            self._row.variables.pop(self.param.name, None)
        elif not (untouched and self.is_stored):
            self._put(READERS[self.param.type](entry))

    def _put(self, value: Any) -> None:
        here, other = self._row.config, self._row.variables
        if self.param.type == "variable":
            here, other = other, here
        elif not self.param.fits(value):
            fault = next(plain_json.faults(value), None)
            raise ValidationError(fault["message"] if fault else f"Choose {self.param.expected}.")
        here[self.param.name] = value
        other.pop(self.param.name, None)

    @property
    def _blank(self) -> str | bool:
        return False if self.is_checkbox else ""

    def _entry(self, value: Any) -> str | bool:
        if self.param.type == "json":
            return json.dumps(value, ensure_ascii=False, indent=2)
        if self.is_checkbox:
            return bool(value)
        return with_plain_newlines(str(value))

    def _misfit(self) -> str:
        if self.param.name in self._row.config:
            return json.dumps(self._row.config[self.param.name], ensure_ascii=False)
        variable = self._variables.get(self._row.variables[self.param.name])
        if variable:
            return f"the variable {variable.name}"
        return "a variable that is gone"

    def _control(self, locked: bool, **options: Any) -> forms.Field:
        if self.param.choices:
            listed = [(self._entry(value), str(value)) for value in self.param.choices]
            return forms.ChoiceField(choices=listed if self.default_entry else [("", "Choose"), *listed], **options)
        match self.param.type:
            case "boolean" if self.is_checkbox:
                return forms.BooleanField(**options)
            case "boolean":
                return forms.ChoiceField(choices=[("", "Choose"), ("true", "Yes"), ("false", "No")], **options)
            case "number":
                return forms.CharField(widget=forms.NumberInput({"step": "any"}), **options)
            case "variable":
                shown = [
                    (key, label_of(it)) for key, it in self._variables.items() if not locked or key == self._stored
                ]
                return forms.ChoiceField(choices=[("", "No variable"), *shown], **options)
        rows = min(str(self.entry).count("\n") + 1, 12)
        return TextField(strip=False, widget=text_area(rows, spellcheck="false"), **options)


def label_of(variable: Variable) -> str:
    if variable.has_value:
        return variable.name
    return f"{variable.name} (has no value)"
