"""A sync's outcome as lines for a terminal. A source's own words can't move the cursor or start a line of their own."""

from collections.abc import Iterator, Sequence

from tools_app.definition import plain_json
from tools_app.models import ProposedTool, Source, SourceState, SourceTool
from tools_app.models.source import Difference
from tools_app.setup.sources import accepting, breaking, input_changes
from tools_app.sources.base import Endpoint
from tools_app.sources.left_out import in_words

_PARTS = {"title": "title", "description": "description", "read_only": "read-only", "route": "route", "shown": "inputs"}


def proposals(source: Source, waiting: Sequence[ProposedTool]) -> Iterator[str]:
    ids = accepting.ids_for(source, [each.name for each in waiting])
    changed = SourceTool.objects.in_bulk([ids[it.name] for it in waiting if it.difference == Difference.CHANGED])
    broken = breaking.what_would_break(source)
    for each in waiting:
        tool_id = ids[each.name]
        if each.difference == Difference.GONE:
            yield f"- {tool_id}"
        elif each.difference == Difference.NEW:
            yield f"+ {tool_id}{' (read-only)' * each.read_only}: {printable(each.description)}"
        else:
            if changed[tool_id].shown == each.shown:
                checks = {"schema": "checks"}
            else:
                checks = {}
            for field, part in (_PARTS | checks | {"tags": "tags", "detail": "details"}).items():
                old = getattr(changed[tool_id], field)
                new = getattr(each, field)
                if old != new:
                    yield printable(f"~ {tool_id}, {part}: {plain_json.dumps(old)} -> {plain_json.dumps(new)}")
                if old != new and field in ("shown", "schema"):
                    yield from (printable(f"    {sentence}") for sentence in input_changes.between(old, new))
        for breakage in broken.get(each.pk, ()):
            yield printable(f"! {tool_id} would stop working on {breakage.place}. {breakage.problem}")


def left_out(state: SourceState) -> list[str]:
    barred = sorted(set(state.other_origins) - Endpoint.of(state.source).origins)
    return [
        *map(printable, in_words(state.left_out)),
        *(printable(f"Some tools use {each}, and work only if that is among the allowed origins.") for each in barred),
    ]


def sign_in(state: SourceState) -> list[str]:
    old, new = state.sign_in or {}, state.proposed_sign_in or {}
    differing = [name for name in old | new if new and old.get(name) != new.get(name)]
    return [
        printable(f"{'~' if old else '+'} sign-in, {name}: {plain_json.dumps(new.get(name))}") for name in differing
    ]


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
