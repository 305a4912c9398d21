"""How a tool's inputs differ between two of its schemas, in words."""

import itertools
from collections.abc import Iterator
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.schema import Schema

MOST = 30
LONGEST_VALUE = 200

_TOLD_APART = ("properties", "required", "items", "type", "enum")
_TYPES = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}
_TYPES |= {"array": "a list", "object": "an object"}


def between(old: Schema, new: Schema) -> list[str]:
    """One sentence for each difference, up to `MOST`."""
    found = list(itertools.islice(_of_one("", old, new), MOST + 1))
    if len(found) > MOST:
        found[MOST] = "There are more changes."
    return found


def _of_one(name: str, old: Any, new: Any) -> Iterator[str]:
    subject = name or "The input as a whole"
    if old == new:
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield f"{subject} takes other values."
        return
    if old.get("type") != new.get("type"):
        yield f"{subject} is now {_type(new)}, and was {_type(old)}."
    yield from _of_choices(subject, old.get("enum"), new.get("enum"))
    for keyword in old | new:
        if keyword not in _TOLD_APART and old.get(keyword) != new.get(keyword):
            yield _of_keyword(subject, keyword, old, new)
    yield from _of_one(f"{name}[]", old.get("items", {}), new.get("items", {}))
    yield from _of_fields(name, old, new)


def _of_fields(name: str, old: Schema, new: Schema) -> Iterator[str]:
    before, after = old.get("properties", {}), new.get("properties", {})
    for field in before | after:
        path = f"{name}.{field}".removeprefix(".")[:LONGEST_VALUE]
        was_required, is_required = field in old.get("required", ()), field in new.get("required", ())
        if field not in after:
            yield f"{path} is removed."
        elif field not in before:
            need = "required" if is_required else "optional"
            yield f"{path} is added. It is {_type(after[field])}, and {need}."
        else:
            if is_required and not was_required:
                yield f"{path} is now required."
            if was_required and not is_required:
                yield f"{path} is no longer required."
            yield from _of_one(path, before[field], after[field])


def _of_choices(subject: str, old: list[Any] | None, new: list[Any] | None) -> Iterator[str]:
    if old is None and new is not None:
        yield f"{subject} now takes only {_listed(new)}."
    elif old is not None and new is None:
        yield f"{subject} is no longer limited to {_listed(old)}."
    elif old is not None and new is not None:
        before, after = ({plain_json.dumps(value): value for value in each} for each in (old, new))
        dropped = [value for key, value in before.items() if key not in after]
        added = [value for key, value in after.items() if key not in before]
        if dropped:
            yield f"{subject} no longer takes {_listed(dropped)}."
        if added:
            yield f"{subject} now also takes {_listed(added)}."


def _of_keyword(subject: str, keyword: str, old: Schema, new: Schema) -> str:
    if keyword in ("anyOf", "oneOf", "allOf", "$defs", "$ref"):
        return f"{subject} takes other forms."
    if keyword not in new:
        return f"{subject} has no {keyword} any more."
    if keyword not in old or keyword == "description":
        return f"{subject} now has the {keyword} {_listed([new[keyword]])}."
    return f"{subject} now has the {keyword} {_listed([new[keyword]])}, in place of {_listed([old[keyword]])}."


def _type(schema: Any) -> str:
    if not isinstance(schema, dict) or "type" not in schema:
        return "of no one type"
    types = schema["type"]
    if isinstance(types, str):
        types = [types]
    return " or ".join(_TYPES.get(each, each) for each in types)


def _listed(values: list[Any]) -> str:
    text = ", ".join(map(plain_json.dumps, values))
    if len(text) > LONGEST_VALUE:
        return f"{text[:LONGEST_VALUE]}…"
    return text
