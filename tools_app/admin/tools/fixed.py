"""A tool's fixed inputs in a form: a row for each input, and a box of JSON for what no row can hold."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any, cast
from urllib.parse import quote

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.calls.trying_form import Input
from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.tools.params import READERS
from tools_app.definition import plain_json
from tools_app.definition.schema import Schema, branches
from tools_app.definition.tool import ExuluTool

OTHERS = "fixed_inputs"
MOST_ROWS = 100


class Row(Input):
    """One input. An empty control leaves it to the model."""

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name, schema, required=False)
        self.field_name = f"fixed-{quote(name, safe='')}"
        lists = [each for each in branches(schema, {}) if each.get("type") == "array"]
        self.has_lines = any(each.get("items", {}).get("type", "string") == "string" for each in lists)
        self.is_untyped = self.type == "JSON"
        if self.has_lines or self.is_untyped:
            self.type = "list, one on each line" if self.has_lines else "text or JSON"
        self.type = {"string": "text", "integer": "whole number", "boolean": "true or false"}.get(self.type, self.type)

    def entry_of(self, value: Any) -> str:
        """The value as the control holds it, or "" if it would not come back the same."""
        entry = self._entry(value)
        if self.has_lines and isinstance(value, list):
            entry = "\n".join(map(str, value))
        elif self.is_untyped and isinstance(value, str) and not self.choices:
            entry = value
        is_offered = not self.choices or value in self.choices
        with contextlib.suppress(ValidationError):
            if is_offered and entry == entry.strip() and repr(self.read(entry)) == repr(value):
                return entry
            return ""
        return ""

    def control(self, entry: str) -> forms.Field:
        field = self.field({})
        field.initial, field.help_text = entry, ""
        if isinstance(field, forms.CharField):
            field.strip = True
        if isinstance(field, forms.ChoiceField):
            field.choices = [("", "Not fixed"), *cast(Any, field.choices)[1:]]
        else:
            field.widget.attrs |= {"placeholder": "Not fixed", "rows": entry.count("\n") + 1}
        return field

    def read(self, entry: str) -> Any:
        try:
            value = super().read(entry)
        except ValidationError:
            if not (self.has_lines or self.is_untyped) or entry.startswith(("[", "{")):
                raise
            value = entry
        if self.has_lines and not isinstance(value, list):
            return [line.strip() for line in entry.splitlines() if line.strip()]
        return value


class FixedInputs:
    def __init__(self, tool: ExuluTool | None, stored: Mapping[str, Any]) -> None:
        found = (Row(*each) for each in _inputs(tool.json_schema if tool else {}))
        usable = (row for row in found if not (row.is_secret or row.takes_a_file or row.takes_files))
        self.rows = list(itertools.islice(usable, MOST_ROWS))
        self._entries = {row.name: row.entry_of(stored[row.name]) for row in self.rows if row.name in stored}
        self._others = {name: value for name, value in stored.items() if not self._entries.get(name)}

    def fields(self) -> dict[str, forms.Field]:
        text = ""
        if self._others:
            text = json.dumps(self._others, ensure_ascii=False, indent=2)
        others = TextField(
            label="Others, as JSON",
            help_text='For an input that has no row here, or an empty value: {"body.note.author": "", "due": null}.',
            initial=text,
            required=False,
            widget=text_area(min(text.count("\n") + 1, 12), spellcheck="false"),
        )
        return {row.field_name: row.control(self._entries.get(row.name, "")) for row in self.rows} | {OTHERS: others}

    def read(self, entered: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, ValidationError]]:
        """The fixed inputs, and the errors by field."""
        fixed, errors = {}, {}
        try:
            fixed = _from_json(entered.get(OTHERS) or "{}")
        except ValidationError as error:
            errors[OTHERS] = error
        for row in (row for row in self.rows if entered.get(row.field_name)):
            try:
                if row.name in fixed:
                    raise ValidationError("It is also under “Others”. Take it out of one of the two.")
                fixed[row.name] = row.read(entered[row.field_name])
            except ValidationError as error:
                errors[row.field_name] = error
        return fixed, errors

    def is_among_the_others(self, name: str) -> bool:
        return name in self._others

    def field_of(self, name: str, entered: Mapping[str, Any]) -> str:
        """The field in which this input was entered."""
        return next((it.field_name for it in self.rows if it.name == name and entered.get(it.field_name)), OTHERS)


def _inputs(schema: Schema) -> Iterator[tuple[str, Schema]]:
    """The tool's inputs, with the fields of an object in place of that object. Those come last."""
    inner: dict[str, Schema] = {}
    for name, field in schema.get("properties", {}).items():
        members = (each.get("properties", {}).items() for each in branches(field, {}))
        fields = {f"{name}.{key}": it for each in members for key, it in each}
        if fields:
            inner |= {key: it for key, it in fields.items() if key not in schema["properties"]}
        else:
            yield name, field
    yield from inner.items()


def _from_json(text: str) -> dict[str, Any]:
    fixed = READERS["json"](text)
    if not isinstance(fixed, dict):
        raise ValidationError('Give each input\'s name and its value, in braces, such as {"owner": "acme"}.')
    fault = next(plain_json.faults(fixed), None)
    if fault:
        raise ValidationError(fault["message"])
    return fixed
