"""The controls for a tool's setting `result`."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.common.forms import TextField, text_area
from tools_app.agents import shaping
from tools_app.agents.shaping import redacting

NAMES = {key: f"result_{key}" for key in shaping.KEYS}


class _FieldNames(forms.CharField):
    """A name that holds a space is in quotes. Otherwise a forgotten comma would leave two fields in the result."""

    def clean(self, value: Any) -> list[str]:
        names = (name.strip() for name in super().clean(value).split(","))
        return list(dict.fromkeys(_unquoted(name) for name in names if name))


def _unquoted(name: str) -> str:
    quoted = re.fullmatch(r'"([^"]+)"', name)
    if quoted:
        return quoted[1]
    if _has_a_space(name):
        raise ValidationError('Put commas between the names. If one name has a space, write it in quotes: "paid with".')
    return name


def _quoted(name: str) -> str:
    if _has_a_space(name):
        return f'"{name}"'
    return name


def _has_a_space(name: str) -> bool:
    return len(name.split()) > 1


def fields(stored: dict[str, Any]) -> dict[str, forms.Field]:
    return {
        NAMES["select"]: TextField(
            label="Keep only",
            help_text="A JMESPath expression, such as {name: name, orders: orders[*].id}. Empty keeps everything.",
            initial=stored.get("select", ""),
            widget=text_area(spellcheck="false"),
            required=False,
        ),
        NAMES["hide"]: _FieldNames(
            label="Remove the fields",
            help_text="Their names, with commas between them, such as ssn, card_number. They are removed at any depth.",
            initial=", ".join(map(_quoted, stored.get("hide", ()))),
            required=False,
        ),
        NAMES["redact"]: forms.MultipleChoiceField(
            label="Redact",
            help_text="Also in errors, progress and text files.",
            choices=list(redacting.KINDS.items()),
            initial=stored.get("redact", []),
            widget=forms.CheckboxSelectMultiple,
            required=False,
        ),
        NAMES["max_chars"]: forms.IntegerField(
            label="Most characters for the model",
            help_text="This shortens only what the model gets. The record keeps the rest.",
            initial=stored.get("max_chars"),
            min_value=1,
            required=False,
        ),
    }


def read(stored: dict[str, Any], cleaned: Mapping[str, Any], changed: Collection[str]) -> dict[str, Any]:
    """The setting, in which each key whose control was left alone is exactly as it was stored."""
    setting = {}
    for key, name in NAMES.items():
        value = stored.get(key)
        if name in changed:
            value = cleaned.get(name)
        if value:
            setting[key] = value
    return setting
