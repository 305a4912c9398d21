"""Tries a tool's settings for its result on one that is on record, to find names that are misspelt."""

import uuid
from collections.abc import Iterator, Sequence

from tools_app.agents.shaping import Shaping
from tools_app.agents.shaping.document import Document, Withheld
from tools_app.definition import plain_json
from tools_app.models import AgentTool, Call, Status, ToolsetTool
from tools_app.models.call import CallQuerySet
from tools_app.models.fields import User

SEARCHED_CALLS = 1000
MAX_SEARCHED_CHARS = 5_000_000  # The result is read once for each name to remove.
CHECKED_ROWS = 5


def warnings(rows: Sequence[AgentTool | ToolsetTool], by: User | None) -> Iterator[str]:
    """Each takes a look at a stored result, so of many rows only the first few are checked."""
    if by is not None and not by.has_perms(["tools_app.view_call", "tools_app.view_call_contents"]):
        return
    naming = [row for row in rows if row.result.get("hide") or row.result.get("select")]
    settings = [(row.tool_id, tuple(row.result.get("hide", ())), row.result.get("select")) for row in naming]
    for tool_id, names, select in list(dict.fromkeys(settings))[:CHECKED_ROWS]:
        call = latest(tool_id)
        if call is None:
            continue
        missing = names_not_in(call, names)
        if missing:
            yield f"The latest result of {tool_id} has no field named {missing}. A misspelt name removes nothing."
        if select and _keeps_nothing(select, text_of(call)):
            yield f"Of the latest result of {tool_id}, {select} keeps nothing. Is a name in it misspelt?"


def _keeps_nothing(select: str, text: str) -> bool:
    if len(text) > MAX_SEARCHED_CHARS or not text.strip():
        return False
    try:
        return _is_empty(Document(Shaping(select).result(text)).value)
    except (Withheld, RecursionError):
        return True


def _is_empty(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_empty, value.values()))
    if isinstance(value, list):
        return all(map(_is_empty, value))
    return value is None


def latest(tool_id: str) -> Call | None:
    """The tool's latest call whose result was stored whole."""
    for key, setting in _with_results(tool_id).order_by("-created_at").values_list("pk", "shaping")[:SEARCHED_CALLS]:
        if "select" not in (setting or {}):
            return by_id(tool_id, key)
    return None


def by_id(tool_id: str, call_id: uuid.UUID | None) -> Call | None:
    return _with_results(tool_id).filter(pk__in=[call_id]).first()


def _with_results(tool_id: str) -> CallQuerySet:
    calls = Call.objects.filter(tool_id=plain_json.storable(tool_id), status=Status.SUCCEEDED)
    return calls.exclude(result=None, items=None)


def text_of(call: Call) -> str:
    return call.full_result or plain_json.dumps(call.full_items)


def names_not_in(call: Call, names: Sequence[str]) -> str:
    """Such as "snn or nmae". What was removed before the result was stored can't be looked for."""
    removed = {name.casefold() for name in (call.shaping or {}).get("hide", ())}
    sought = [name for name in names if name.casefold() not in removed]
    text = text_of(call)
    if len(sought) * len(text) > MAX_SEARCHED_CHARS:
        return ""
    try:
        return " or ".join(name for name in sought if not Document(text).hide(frozenset([name.casefold()])))
    except (Withheld, RecursionError):
        return ""
