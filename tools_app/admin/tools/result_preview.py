"""What the settings on a tool's form, saved or not, would make of a recent result."""

import json
import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.timesince import timesince

from tools_app.admin.calls.listing import as_uuid
from tools_app.admin.tools import result
from tools_app.agents import shaping
from tools_app.agents.shaping.document import Document, Withheld
from tools_app.calls.telling import model_output
from tools_app.definition import plain_json
from tools_app.models import Call, Status

SEARCHED_CALLS = 1000
SHOWN_CHARS = 20_000
MAX_SEARCHED_CHARS = 5_000_000  # The result is read once for each name to remove.
MAX_FIELDS, MAX_DEPTH, SAMPLED_ITEMS = 300, 6, 50

Path = tuple[str | None, ...]  # None stands for each item of a list.

_NONE_YET = "There is no recent whole result. Try the tool once while “Keep only” is empty."


def of(query: QueryDict) -> dict[str, Any]:
    """With `ticked`, the numbers of some fields, it makes the expression that keeps those."""
    call = _recent(query.get("tool", ""), query.get("call", ""))
    if call is None:
        return {"problem": _NONE_YET}
    before = _text_of(call)
    paths = _paths_in(before)
    setting, problem = _setting(query)
    if "ticked" in query:
        numbers = query.get("ticked", "").split()
        setting["select"] = _expression([path for number, path in enumerate(paths) if str(number) in numbers])

    setting = {key: value for key, value in setting.items() if value}
    problem = problem or " ".join(shaping.problems(setting).values())
    after = ""
    if not problem:
        after, problem = _shaped(before, setting)
    problem = problem or _not_found(setting.get("hide", []), before, call)
    kept = set()
    if setting.get("select"):
        kept = set(_paths_in(after))
    return {
        "call": str(call.pk),
        "about": f"From a call on {call.agent_id}, {timesince(call.created_at)} ago, as it was stored.",
        "fields": [{"name": _in_words(path), "is_kept": path in kept} for path in paths],
        "select": setting.get("select", ""),
        "before": _shown(before),
        "after": _shown(model_output.cut(after, setting.get("max_chars", len(after)))),
        "problem": problem,
    }


def names_not_found(tool_id: str, names: list[str]) -> str:
    """A sentence about those of the names to remove that the tool's latest whole result lacks."""
    call = _recent(tool_id, "")
    if call is None:
        return ""
    return _not_found(names, _text_of(call), call, subject=f"The latest result of {tool_id}")


def _text_of(call: Call) -> str:
    return call.full_result or plain_json.dumps(call.full_items)


def _recent(tool_id: str, call_id: str) -> Call | None:
    """The page stays with the call that it was first shown, since it knows fields by their numbers."""
    calls = Call.objects.filter(tool_id=plain_json.storable(tool_id), status=Status.SUCCEEDED)
    calls = calls.exclude(result=None, items=None)
    if call_id:
        return calls.filter(pk__in=[as_uuid(call_id)]).first()
    for key, setting in calls.order_by("-created_at").values_list("pk", "shaping")[:SEARCHED_CALLS]:
        if "select" not in (setting or {}):
            return calls.filter(pk=key).first()
    return None


def _setting(query: QueryDict) -> tuple[dict[str, Any], str]:
    form = forms.Form(query)
    form.fields.update(result.fields({}))
    problem = " ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
    return result.read({}, form.cleaned_data, form.fields), problem


def _shaped(text: str, setting: dict[str, Any]) -> tuple[str, str]:
    """The result, and why it would be withheld."""
    steps = shaping.Shaping.of(setting) or shaping.Shaping()
    try:
        return steps.result(text), ""
    except Withheld as why:
        return "", f"This result would be withheld. It {why}."


def _not_found(names: list[str], text: str, call: Call, subject: str = "This result") -> str:
    """A misspelt name removes nothing. What was removed before the result was stored can't be looked for."""
    removed = {name.casefold() for name in (call.shaping or {}).get("hide", ())}
    sought = [name for name in names if name.casefold() not in removed]
    if len(sought) * len(text) > MAX_SEARCHED_CHARS:
        return ""
    try:
        missing = [name for name in sought if not Document(text).hide(frozenset([name.casefold()]))]
    except (Withheld, RecursionError):
        return ""
    if missing:
        return f"{subject} has no field named {' or '.join(missing)}."
    return ""


def _shown(text: str) -> dict[str, str]:
    return {"text": model_output.cut(text, SHOWN_CHARS), "size": f"{len(text):,} characters"}


def _paths_in(text: str) -> list[Path]:
    try:
        value = Document(text).value
    except Withheld:
        return []
    return [path for path in dict.fromkeys(_paths(value, ())) if any(path)][:MAX_FIELDS]


def _paths(value: Any, path: Path) -> Iterator[Path]:
    """Those of the innermost fields. A list of plain values counts as one."""
    is_deep = len(path) >= MAX_DEPTH
    if isinstance(value, dict) and value and not is_deep:
        for name in filter(None, list(value)[:MAX_FIELDS]):
            yield from _paths(value[name], (*path, name))
    elif isinstance(value, list) and value and isinstance(value[0], dict) and not is_deep:
        for item in value[:SAMPLED_ITEMS]:
            yield from _paths(item, (*path, None))
    else:
        yield path


def _in_words(path: Path) -> str:
    return "".join("[]" if name is None else f".{name}" for name in path).removeprefix(".")


def _expression(paths: list[Path]) -> str:
    """Such as `{name: name, orders: orders[*].{id: id}}`. It is empty if one of the paths is the whole value."""
    if not paths or () in paths:
        return ""
    inside: dict[str | None, list[Path]] = {}
    for path in paths:
        inside.setdefault(path[0], []).append(path[1:])
    if None in inside:
        return _joined("[*]", _expression(inside[None]))
    parts = []
    for name, rests in inside.items():
        key = _identifier(str(name))
        parts.append(f"{key}: {_joined(key, _expression(rests))}")
    return f"{{{', '.join(parts)}}}"


def _joined(first: str, rest: str) -> str:
    if rest.startswith("{"):
        return f"{first}.{rest}"
    return first + rest


def _identifier(name: str) -> str:
    if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        return name
    return json.dumps(name)
