"""The difference between two versions of a row, in an administrator's words."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.utils.text import capfirst

from tools_app import catalog
from tools_app.agents import shaping
from tools_app.calls.scheduling import inputs
from tools_app.models import Agent, AgentTool, Schedule, Source, Toolset, ToolSettings, UserValue, Variable
from tools_app.models.source import FROM_USER, VARIABLE
from tools_app.setup.history import versions
from tools_app.setup.history.versions import Version
from tools_app.setup.sources.settings import is_needed

_FIXED = "Fixed input "
_HEADER = "Header "


@dataclass(frozen=True)
class Difference:
    label: str
    old: str | None  # None for a new row.
    new: str


class Differences:
    """Reads the names of each kind of related row once, however many versions it compares."""

    def __init__(self, restored: Collection[Any] = ()) -> None:
        """`restored` are rows that are about to be saved, and so aren't called deleted."""
        self._restored = restored
        self._names: dict[Any, dict[Any, str]] = {}

    def name(self, row: Any) -> str:
        if isinstance(row, Agent):
            return row.full_name
        return str(row)

    def between(self, model: Any, old: Version | None, new: Version) -> list[Difference]:
        after = dict(self._lines(model, new))
        if old is None:
            unused = [it for it in versions.fields(model) if model is Source and not is_needed(it.name, new)]
            if model is Source and is_needed("shared", new) and not new["shared"]:
                unused.append(Source._meta.get_field("shared"))
            for field in unused:
                after.pop(capfirst(field.verbose_name), None)
            return [Difference(label, None, text) for label, text in after.items() if text]
        before = dict(self._lines(model, old))
        fixed_inputs = {f"{_FIXED}{name}" for version in (old, new) for name in _fixed_names(version)}
        found = []
        for label in {**before, **after}:
            if before.get(label) != after.get(label):
                absent = "the default"
                if label in fixed_inputs:
                    absent = "not fixed"
                elif model is Source and label.startswith(_HEADER):
                    absent = "not sent"
                was, now = (side.get(label, absent) or "none" for side in (before, after))
                found.append(Difference(label, was, now))
        return found

    def _lines(self, model: Any, version: Version) -> Iterator[tuple[str, str]]:
        for field in versions.fields(model):
            value = version[field.attname]
            if model is Source and field.name == "headers":
                yield from ((f"{_HEADER}{name}", self._header(it)) for name, it in value.items())
            elif model is Schedule and field.name == "inputs":
                shown = inputs.shown(value, catalog.find(version["tool_id"]))
                yield from ((f"Input {name}", json.dumps(it, ensure_ascii=False)) for name, it in shown.items())
            elif not issubclass(model, ToolSettings):
                yield capfirst(field.verbose_name), self._text(field, value)
            elif field.name == "config":
                yield from ((f"Setting {name}", json.dumps(it, ensure_ascii=False)) for name, it in value.items())
            elif field.name == "fixed":
                yield from ((f"{_FIXED}{name}", json.dumps(it, ensure_ascii=False)) for name, it in value.items())
            elif field.name == "from_user":
                yield from ((f"{_FIXED}{name}", f"the caller's {UserValue(it).label}") for name, it in value.items())
            elif field.name == "result":
                yield from shaping.in_words(value).items()
            elif field.name == "variables":
                for name, key in value.items():
                    yield f"Setting {name}", f"the variable {self._name(Variable, key)}"
            elif field.name == "groups":
                yield capfirst(field.verbose_name), ", ".join(sorted(self._name(Group, key) for key in value))
            elif field.name == "quota_calls":
                yield "Quota", AgentTool(quota_calls=value, quota_per=version["quota_per"]).quota_in_words
            elif field.name not in {"agent", "toolset", "tool_id", "quota_per"}:
                yield capfirst(field.verbose_name), self._text(field, value)
        for field in versions.relations(model):
            names = sorted(self._name(field.related_model, key) for key in version[field.name])
            yield capfirst(field.verbose_name), ", ".join(names)

    def _header(self, given: Any) -> str:
        if isinstance(given, str):
            return json.dumps(given)
        if VARIABLE in given:
            return f"the variable {self._name(Variable, given[VARIABLE])}"
        return f"the caller's {UserValue(given[FROM_USER]).label}"

    def _text(self, field: Any, value: Any) -> str:
        if value is None:
            return ""
        if field.is_relation:
            return self._name(field.related_model, value)
        if isinstance(value, list):
            return ", ".join(map(str, value))
        if isinstance(value, dict):
            return ", ".join(f"{name}: {json.dumps(it, ensure_ascii=False)}" for name, it in value.items())
        if value is True:
            return "yes"
        if value is False:
            return "no"
        if field.choices:
            return str(dict(field.flatchoices).get(value, value))
        return str(value)

    def _name(self, model: Any, key: Any) -> str:
        if model is get_user_model():  # There may be too many to read them all.
            return self._username(key)
        if model not in self._names:
            if model is Variable:
                gone = Variable.history.filter(history_type=versions.DELETED)
            else:
                gone = ()
            self._names[model] = {record.id: f"{record.name} (deleted)" for record in gone}
            self._names[model] |= {row.pk: self.name(row) for row in self._restored if isinstance(row, model)}
            self._names[model] |= {row.pk: self.name(row) for row in model.objects.all()}
        if model is Toolset:  # Its key is its name.
            return self._names[model].get(key, f"{key} (deleted)")
        return self._names[model].get(key, f"(deleted, number {key})")

    def _username(self, key: Any) -> str:
        model = get_user_model()
        known = self._names.setdefault(model, {})
        if key not in known:
            user = model._default_manager.filter(pk=key).first()
            known[key] = user.get_username() if user else "(deleted)"
        return known[key]


def _fixed_names(version: Version) -> list[str]:
    return [*version.get("fixed", ()), *version.get("from_user", ())]
