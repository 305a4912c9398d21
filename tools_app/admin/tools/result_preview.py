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
from tools_app.models import Call
from tools_app.setup import recent_results

SHOWN_CHARS = 20_000
MAX_FIELDS, MAX_DEPTH, SAMPLED_ITEMS = 300, 6, 50

Path = tuple[str | None, ...]  # None stands for each item of a list.

_NONE_YET = "There is no recent whole result. Try the tool once while “Keep only” is empty."


def of(query: QueryDict) -> dict[str, Any]:
    """With `ticked`, the numbers of some fields, it makes the expression that keeps those."""
    call = _recent(query.get("tool", ""), query.get("call", ""))
    if call is None:
        return {"problem": _NONE_YET}
    before = recent_results.text_of(call)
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
    problem = problem or _not_found(setting.get("hide", []), call)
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


def _recent(tool_id: str, call_id: str) -> Call | None:
    """The page stays with the call that it was first shown, since it knows fields by their numbers."""
    if call_id:
        return recent_results.by_id(tool_id, as_uuid(call_id))
    return recent_results.latest(tool_id)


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


def _not_found(names: list[str], call: Call) -> str:
    missing = recent_results.names_not_in(call, names)
    if missing:
        return f"This result has no field named {missing}."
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
