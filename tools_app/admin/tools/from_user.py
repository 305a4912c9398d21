"""A tool's inputs that are the caller's, in a form: a list to choose from for each input that could be."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from django import forms
from django.utils.text import capfirst

from tools_app.agents import from_user
from tools_app.definition.tool import ExuluTool
from tools_app.models import UserValue


class FromUser:
    def __init__(self, tool: ExuluTool | None, names: list[str], stored: Mapping[str, str]) -> None:
        """What is stored is always offered, so that it can be taken back after the tool has changed."""
        self._stored = stored
        self._kinds: dict[str, list[str]] = {name: [kind] for name, kind in stored.items()}
        for name in [*names, *stored]:
            place = tool and tool._parser.place_of(name)
            if place and from_user.kinds_for(place[1]):
                self._kinds[name] = [*from_user.kinds_for(place[1]), *self._kinds.get(name, ())]
        self.field_names = {name: f"from_user-{quote(name, safe='')}" for name in self._kinds}

    def fields(self) -> dict[str, forms.Field]:
        return {field_name: self._control(name) for name, field_name in self.field_names.items()}

    def _control(self, name: str) -> forms.Field:
        offered = [(each.value, capfirst(each.label)) for each in UserValue if each in self._kinds[name]]
        choices = [("", "Not the caller's"), *offered]
        return forms.ChoiceField(label=name, choices=choices, initial=self._stored.get(name, ""), required=False)

    def read(self, entered: Mapping[str, Any]) -> dict[str, str]:
        return {name: entered[field] for name, field in self.field_names.items() if entered.get(field)}
