"""What a call's page shows."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import CharField
from django.db.models.functions import Right, Substr
from django.urls import reverse

from tools_app import catalog
from tools_app.calls import decide, files, timeline
from tools_app.calls.approving import decisions, demands
from tools_app.definition.plain_json import storable
from tools_app.models import AgentTool, Call, Status
from tools_app.models.fields import User

SHOWN_CHARS = 20_000
SHOWN_EVENTS, EVENT_CHARS = 100, 1000
SHOWN_CHILDREN, SHOWN_STEPS = 50, 500

SUMMARY = (
    *("tool_id", "agent_id", "username", "external_user_id", "origin", "background", "step"),
    *("status", "error_code", "created_at", "started_at", "finished_at"),
)
_JSON = ("inputs", "original_inputs", "result", "source_reply", "items", "context_items", "settings_used")
_EXCERPTED = (*_JSON, "job", "error_message", "traceback")
LARGE = (*_EXCERPTED, "whole_result", "whole_items", "progress", "resolved", "ciphertext", "memory", "corrections")


@dataclass(frozen=True)
class Excerpt:
    text: str
    is_cut: bool = False


@dataclass(frozen=True)
class Move:
    at: datetime
    after: timedelta
    status: Status
    note: str


def context(call: Call, *, with_contents: bool) -> dict[str, Any]:
    """The template's context. `call` was read without its `LARGE` columns, of which this reads only the beginnings."""
    tool, relatives = catalog.find(call.tool_id), Call.objects.only(*SUMMARY)
    children = list(relatives.filter(parent=call, step=None).order_by("created_at")[: SHOWN_CHILDREN + 1])
    return {
        "title": f"Call of {tool.name if tool else call.tool_id}",
        "call": call,
        "row": AgentTool.objects.filter(agent=call.agent_id, tool_id=call.tool_id).first(),
        "moves": [_move(call, *move) for move in timeline.in_words(call.timeline)],
        "decisions": decisions.of(call),
        "awaited": Group.objects.filter(pk__in=demands.groups_awaited(call)),
        "approvals": demands.progress(call),
        "steps": relatives.steps_of(call.pk)[:SHOWN_STEPS],
        "parents": relatives.filter(pk=call.parent_id) if call.parent_id else [],
        "children": children[:SHOWN_CHILDREN],
        "has_more_children": len(children) > SHOWN_CHILDREN,
        **({"contents": _contents(call), "events": _events(call), "cause": _cause(call)} if with_contents else {}),
        "file_lists": _files(call) if with_contents else {},
    }


def to_decide(call: Call, user: User) -> Call | None:
    """The call that awaits this person's approval: this one, or the step or nested call that it waits for."""
    asked: Call | None = call
    if call.is_waiting and call.blocked_on:
        asked = Call.objects.brief().filter(pk=call.blocked_on["action"]["call"]).first()
    if asked is None or asked.status != Status.AWAITING_APPROVAL:
        return None
    if decide.may_decide(asked, user) and not decisions.has_approved(asked, user):
        return asked
    return None


def _files(call: Call) -> dict[str, list[dict[str, Any]]]:
    def url_of(file_id: object) -> str:
        return reverse("admin:tools_app_call_file", args=[call.pk, file_id])

    headings = {"Files that it took": True, "Files that it gave": False}
    return {heading: files.for_pages(call, url_of, is_input=is_input) for heading, is_input in headings.items()}


def _move(call: Call, when: str, status: str, note: str) -> Move:
    at = datetime.fromisoformat(when)
    return Move(at, at - call.created_at, Status(status), note)


def _start(column: str, chars: int) -> Substr:
    """The database does the cutting, so that megabytes never reach the page."""
    return Substr(column, 1, chars + 1, output_field=CharField())


def _contents(call: Call) -> dict[str, Excerpt | None]:
    starts = Call.objects.values_list(*(_start(name, SHOWN_CHARS) for name in _EXCERPTED)).get(pk=call.pk)
    return {
        name: _excerpt(_indented(text) if name in _JSON and len(text) <= SHOWN_CHARS else text, SHOWN_CHARS)
        if text
        else None
        for name, text in zip(_EXCERPTED, starts, strict=True)
    }


def _cause(call: Call) -> str:
    """What follows the traceback's last frame, which is the exception with its message."""
    if not call.error_code:
        return ""
    end = Call.objects.values_list(Right("traceback", SHOWN_CHARS), flat=True).get(pk=call.pk)
    end = re.sub(r"(?m)^ +(\| ?|\+[-+].*)", "", end)  # An exception group is drawn in a box.
    cause = re.split(r'(?m)^  File ".*\n(?:  .*\n)*', end)[-1].strip()
    if len(cause) > EVENT_CHARS:
        return f"{cause[:EVENT_CHARS]}…"
    return cause


def _events(call: Call) -> list[tuple[int, timedelta, Excerpt]]:
    latest = call.events.order_by("-number").values_list("number", "created_at", _start("data", EVENT_CHARS))
    return [
        (number, at - call.created_at, _excerpt(_said(data), EVENT_CHARS))
        for number, at, data in reversed(list(latest[:SHOWN_EVENTS]))
    ]


def as_json_excerpt(value: object) -> Excerpt | None:
    if value is None:
        return None
    return _excerpt(storable(json.dumps(value, ensure_ascii=False, indent=2)), SHOWN_CHARS)


def _excerpt(text: str, chars: int) -> Excerpt:
    return Excerpt(text[:chars], len(text) > chars)


def _said(data: str) -> str:
    """The text to show for a progress event: just its result if it has nothing else, or else its JSON."""
    try:
        parts = {name: value for name, value in json.loads(data).items() if value is not None}
    except ValueError:  # The JSON was cut short.
        return data
    return str(parts["result"]) if set(parts) == {"result"} else data


def _indented(text: str) -> str:
    """Indent JSON objects and lists. Any other text is shown as it is."""
    try:
        value = json.loads(text)
        if isinstance(value, dict | list):
            return storable(json.dumps(value, ensure_ascii=False, indent=2))
        return text
    except (ValueError, RecursionError):
        return text
