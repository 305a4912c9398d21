"""The lists on a source's page. There may be thousands of tools, so only those of one page are read whole."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404

from tools_app import catalog
from tools_app.admin.common.forms import digest
from tools_app.admin.sources import word_diff
from tools_app.catalog import matching
from tools_app.models import AgentTool, ProposedTool, Source, SourceTool
from tools_app.models.source import Difference
from tools_app.setup.sources import accepting, breaking, input_changes

A_PAGE = 25
LONGEST_INPUTS = 6000  # Characters. Longer ones get a page of their own.
LABELS = {"waiting": "Waiting for you", "accepted": "Accepted", "declined": "Declined", "left-out": "Left out"}

_PARTS = {
    "title": "Title",
    "description": "Description",
    "read_only": "Read-only",
    "tags": "Tags",
    "route": "Method and path",
    "shown": "Inputs",
    "schema": "How its inputs are checked",
    "detail": "How it is called",
}


@dataclass(frozen=True)
class Change:
    label: str
    pieces: list[word_diff.Piece]
    is_json: bool
    in_words: list[str]


@dataclass(frozen=True)
class Proposal:
    row: ProposedTool
    tool_id: str
    agents: int  # Those on which it is switched on.
    changes: list[Change]
    stops_asking: bool  # It becomes read-only, and such a tool needs no approval by default.
    breakages: list[breaking.Breakage]

    @property
    def inputs(self) -> str:
        """It is empty if they are too long for the list."""
        text = _text(self.row.shown)
        return text if len(text) <= LONGEST_INPUTS else ""


@dataclass(frozen=True)
class Narrowing:
    """Which rows of a list are meant."""

    words: str
    tag: str
    method: str

    def __bool__(self) -> bool:
        return bool(self.words or self.tag or self.method)


def context(source: Source, view: str, only: Narrowing, number: str | None) -> dict[str, Any]:
    counts = {name: _rows(source, name).count() for name in ("waiting", "accepted", "declined")}
    counts["left-out"] = len(source.state.left_out)
    if not counts.get(view):
        view = next((name for name in LABELS if counts[name]), "")
    if view == "left-out":
        found: list[Any] = [each for each in source.state.left_out.items() if _matches(only.words, *each)]
    else:
        found = keys(source, view, only) if view else []
    page = Paginator(found, A_PAGE).get_page(number)
    shown = {"view": view, "page": page, "counts": counts, "only": only}
    if view and view != "left-out":
        facts = list(_rows(source, view).order_by().values_list("tags", "route"))
        shown["tags"] = sorted(Counter(tag for tags, _ in facts for tag in tags).items())
        shown["methods"] = sorted(Counter(route.split()[0] for _, route in facts if route).items())
    shown["tabs"] = [(name, label, counts[name]) for name, label in LABELS.items() if counts[name]]
    if view == "accepted":
        shown["tools"] = _accepted(source, list(page))
    elif view in ("waiting", "declined"):
        broken = breaking.what_would_break(source, declined=view == "declined")
        shown |= {"proposals": _proposals(source, list(page), broken), "seen": digest(found)}
        shown["broken"] = [each for key in found for each in broken.get(key, ())]
    return shown


def keys(source: Source, view: str, only: Narrowing) -> list[Any]:
    """The primary keys of the list's rows that match, on all its pages."""
    rows = _rows(source, view).order_by("name")
    fitting = {
        name: key
        for key, name, tags, route in rows.values_list("pk", "name", "tags", "route")
        if only.tag in ("", *tags) and only.method in ("", route.partition(" ")[0])
    }
    if not only.words.strip():
        return list(fitting.values())
    if view == "accepted":
        return catalog.select(only.words, category=source.pk, tag=only.tag, method=only.method).ids
    proposed = tuple(
        catalog.Summary(name, title, source.pk, description, tags=tuple(tags), route=route)
        for name, title, description, tags, route in rows.values_list("name", "title", "description", "tags", "route")
    )
    hits = matching.best_first(only.words, [it for it in proposed if it.id in fitting], {(view, source.pk): proposed})
    return [fitting[hit.id] for hit in hits]


def inputs_of(source: Source, key: str) -> dict[str, str]:
    """The context of the page that shows one proposal's inputs."""
    row = None
    if re.fullmatch(r"[0-9]{1,18}", key):
        row = source.proposals.filter(pk=int(key)).first()
    if row is None:
        raise Http404("This tool no longer waits. It may have been accepted, or changed again.")
    return {"name": row.title, "inputs": _text(row.shown)}


def _rows(source: Source, view: str) -> Any:
    if view == "accepted":
        return source.tools.filter(is_gone=False)
    return source.proposals.filter(is_declined=view == "declined")


def _matches(words: str, *texts: object) -> bool:
    text = " ".join(map(str, texts)).casefold()
    return all(word in text for word in words.casefold().split())


def _agents_with(tool_ids: list[str]) -> dict[str, int]:
    switched_on = AgentTool.objects.filter(enabled=True, tool_id__in=tool_ids)
    return dict(switched_on.order_by().values_list("tool_id").annotate(Count("pk")))


def _accepted(source: Source, ids: list[str]) -> list[tuple[SourceTool, int, bool]]:
    """Each tool, on how many agents it is on, and whether a tool in code hides it."""
    rows = sorted(source.tools.filter(pk__in=ids).defer("schema", "shown", "detail"), key=lambda it: ids.index(it.pk))
    agents, in_code = _agents_with(ids), catalog.in_code()
    return [(row, agents.get(row.pk, 0), row.pk in in_code) for row in rows]


def _proposals(source: Source, wanted: list[int], broken: dict[int, list[breaking.Breakage]]) -> list[Proposal]:
    rows = sorted(source.proposals.filter(pk__in=wanted).defer("schema"), key=lambda row: wanted.index(row.pk))
    ids = accepting.ids_for(source, [row.name for row in rows])
    changed = [ids[row.name] for row in rows if row.difference == Difference.CHANGED]
    accepted, agents = SourceTool.objects.defer("schema").in_bulk(changed), _agents_with(list(ids.values()))
    found = []
    for row in rows:
        tool_id = ids[row.name]
        old = accepted.get(tool_id)
        stops_asking = bool(old and row.read_only and not old.read_only)
        changes = list(_changes(old, row)) if old else []
        found.append(Proposal(row, tool_id, agents.get(tool_id, 0), changes, stops_asking, broken.get(row.pk, [])))
    return found


def _changes(old: SourceTool, new: ProposedTool) -> Iterator[Change]:
    for name, label in _PARTS.items():
        if name == "schema" and _text(old.shown) != _text(new.shown):
            continue  # The inputs have said it.
        before, after = (_text(getattr(row, name)) for row in (old, new))
        if before != after:
            in_words = []
            if name in ("shown", "schema"):
                in_words = input_changes.between(getattr(old, name), getattr(new, name))
            yield Change(label, word_diff.between(before, after), isinstance(getattr(new, name), dict), in_words)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=2)
