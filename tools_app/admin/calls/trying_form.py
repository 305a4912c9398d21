"""A form made from a tool's input schema. It only reads the controls: the pipeline judges the inputs."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.tools.params import READERS
from tools_app.definition import plain_json
from tools_app.definition.errors import FieldError
from tools_app.definition.schema import GIVE_AN_ID, Schema, branches
from tools_app.runtime.masking import STARS

WHOLE = "inputs"
_OPEN = "The tool names no inputs for you to give, so this may stay empty."


def _as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _is_a_file(schema: object) -> bool:
    return isinstance(schema, dict) and str(schema.get("description")).endswith(GIVE_AN_ID)


def _without_secrets(value: Any) -> Any:
    """A record has stars in place of each secret. If the form offered them, they would be sent as the secret."""
    if isinstance(value, dict):
        return {name: _without_secrets(each) for name, each in value.items() if each != STARS}
    if isinstance(value, list):
        return [_without_secrets(each) for each in value if each != STARS]
    return value


class Input:
    """One field of the schema. An empty control leaves the field out."""

    def __init__(self, name: str, schema: Schema, *, required: bool) -> None:
        self.name, self.required = name, required
        self.description = schema.get("description", "")
        self.default = "" if schema.get("default") is None else _as_json(schema["default"])
        options = [option for option in branches(schema, {}) if option.get("type") != "null"]
        only = options[0] if len(options) == 1 else {}
        self._options = options
        self.is_secret = only.get("format") == "password"
        self.type = only["type"] if isinstance(only.get("type"), str) else "JSON"
        self._is_whole = self.type == "integer"
        self.choices = [True, False] if self.type == "boolean" else []
        self.choices = [only["const"]] if "const" in only else only.get("enum", self.choices)
        self.takes_a_file, self.takes_files = _is_a_file(only), _is_a_file(only.get("items"))
        self.kind = {"string": "string", "integer": "number", "number": "number"}.get(self.type, "json")
        if self.choices:
            self.kind = "json"
        elif self.kind == "json":
            self.type = {"array": "list, as JSON", "object": "object, as JSON"}.get(self.type, "JSON")
        if self.takes_a_file or self.takes_files:
            self.type = "file" if self.takes_a_file else "files"
            self.description = self.description.replace(GIVE_AN_ID, "").strip()

    @cached_property
    def members(self) -> list["Input"]:
        """The fields of an object, with the required ones first. A field is required if every alternative needs it."""
        schemas = {name: it for each in self._options for name, it in each.get("properties", {}).items()}
        found = [
            Input(name, schema, required=all(name in each.get("required", ()) for each in self._options))
            for name, schema in schemas.items()
        ]
        return sorted(found, key=lambda member: not member.required)

    def field(self, inputs: Mapping[str, Any]) -> forms.Field:
        options: dict[str, Any] = {"label": self.name, "help_text": self.description, "required": self.required}
        if self.name in inputs:
            options["initial"] = self._entry(inputs[self.name])
        if self.choices:
            choices = [(_as_json(each), each if isinstance(each, str) else _as_json(each)) for each in self.choices]
            return forms.ChoiceField(choices=[("", "Choose" if self.required else "Leave out"), *choices], **options)
        if self.kind == "number":  # A browser would send a number control that holds "1-2" as empty.
            return forms.CharField(**options)
        is_json = self.kind == "json"
        unkept = {"autocomplete": "off"} if self.is_secret else {}  # Or the browser's history would hold the secret.
        widget = text_area(3 if is_json else 1, spellcheck="false", **unkept)
        needed = [f"{_as_json(member.name)}: …" for member in self.members if member.required]
        if needed:
            widget.attrs["placeholder"] = f"{{{', '.join(needed)}}}"
        return TextField(strip=is_json, widget=widget, **options)

    def _entry(self, value: Any) -> str:
        if self.kind != "json" and (value is None or isinstance(value, str)):
            return value or ""
        return _as_json(value, None if self.choices else 2)

    def read(self, entry: str) -> Any:
        try:
            value = READERS[self.kind](entry)
        except ValidationError:
            if self._is_whole:
                raise ValidationError("Enter a whole number, such as 3.") from None
            raise
        fault = next(plain_json.faults(value), None)
        if fault:
            raise ValidationError(fault["message"])
        return value


class InputsForm(forms.Form):
    """A form with a control for each input. Once it is valid, `inputs` holds what was entered."""

    prefix = "input"
    use_required_attribute = False

    def __init__(
        self, schema: Schema, data: Any = None, *, inputs: Mapping[str, Any], keeps_stars: bool = False
    ) -> None:
        super().__init__(data)
        self.inputs: Any = {}
        if not keeps_stars:
            inputs = _without_secrets(inputs)
        properties = schema.get("properties", {})
        # A schema that names no field but takes any gets one box for the whole object.
        self._is_open = not properties and schema.get("additionalProperties") is not False
        if self._is_open:
            properties, inputs = {WHOLE: {"type": "object", "description": _OPEN}}, {WHOLE: inputs} if inputs else {}
        required = schema.get("required", ())
        self._parts = [Input(name, each, required=name in required) for name, each in properties.items()]
        self.fields.update({part.name: part.field(inputs) for part in self._parts})

    @property
    def parts(self) -> list[tuple[Input, forms.BoundField]]:
        return [(part, self[part.name]) for part in self._parts]

    def clean(self) -> None:
        for part in self._parts:
            try:
                entry = self.cleaned_data.get(part.name)
                if entry:
                    self.inputs[part.name] = part.read(entry)
            except ValidationError as error:
                self.add_error(part.name, error)
        if self._is_open:
            self.inputs = self.inputs.get(WHOLE, {})

    def place(self, error: FieldError) -> None:
        """Shows one of the pipeline's errors at the field that it is about."""
        path = error["field"]
        name = max((name for name in self.fields if f"{path}.".startswith(f"{name}.")), key=len, default=None)
        self.add_error(name, error["message"] if name == path else f"{path}: {error['message']}")
