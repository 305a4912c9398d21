"""What generators and people often write against the specification, and what they mean by it."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from tools_app.definition.schema import Schema
from tools_app.sources.openapi.document import Document, Part, listed, mapping, text

COMBINING = ("allOf", "anyOf", "oneOf")

_QUERY_TEMPLATE = re.compile(r"\{[?&][^{}]*\}")
_IN_BRACES = re.compile(r"\{((?:[^{}]|\{[^{}]*\})+)\}")
_WITHOUT_BRACES = re.compile(r"(?<=/)(?::(\w+)|<(?:\w+:)?(\w+)>)")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = tuple(f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties"))
_PATH_MARKS = ("allowReserved", "x-multi-segment", "x-ms-skip-url-encoding")
_JAVASCRIPT_PATTERN = re.compile(r"/(\^.*|.*\$)/([gimsu]*)")


def path_template(path: str, declared: Collection[str]) -> str:
    """The path with each parameter as `{id}`, where a framework has written `:id`, `<int:id>` or `{id:[0-9]+}`."""
    unplaced = {name.lower(): name for name in declared if f"{{{name}}}" not in path}

    def in_braces(found: re.Match[str]) -> str:
        bare = re.split(r"[:=*+?]", found[1].lstrip("+*"))[0].strip()
        if found[1] in declared or not bare:
            return found[0]
        return f"{{{unplaced.get(bare.lower(), bare)}}}"

    def without_braces(found: re.Match[str]) -> str:
        name = unplaced.get((found[1] or found[2]).lower())
        if name:
            return f"{{{name}}}"
        return found[0]

    path = _WITHOUT_BRACES.sub(without_braces, _IN_BRACES.sub(in_braces, _QUERY_TEMPLATE.sub("", path)))
    return path.partition("#")[0]  # Documents add a fragment to tell two uses of a path apart.


def path_pattern(path: str, name: str) -> str | None:
    """If the path's template lets this parameter take several segments, their pattern or else "". Otherwise None."""
    word = re.escape(name)
    template = re.search(rf"\{{{word}=([\w.*/-]+)\}}", path)  # Google's, as in {name=projects/*/topics/*}.
    if template:
        segments = re.escape(template[1]).replace(r"\*\*", ".+").replace(r"\*", "[^/]+")
        return f"^([^/]+|{segments})$"
    if re.search(rf"\{{([+*]+{word}|{word}([+*]|:path|: ?\.[+*]))\}}|<path:{word}>", path):
        return ""
    return None


def as_a_path(path: str, parameter: Part, schema: Schema) -> Schema | None:
    """If the document marks a path parameter as one whose slashes stay, what that adds to its schema."""
    pattern = path_pattern(path, parameter["name"])
    if pattern:
        return {"pattern": pattern}
    pattern_given = text(as_meant(schema).get("pattern"))
    if "/[^/]+" in pattern_given or "/.+" in pattern_given:  # gRPC gateways write a template like this.
        return {"pattern": f"^({pattern_given.removeprefix('^').removesuffix('$')})$"}
    if pattern == "" or schema.get("format") == "path" or any(parameter.get(it) is True for it in _PATH_MARKS):
        return {}
    return None


def as_meant(schema: Schema) -> Schema:
    """The schema without the slips that would refuse good values."""
    made = dict(schema)
    if "oneOf" in made and "anyOf" not in made:  # Real alternatives overlap, and a value that fits two is meant well.
        made["anyOf"] = made.pop("oneOf")
    pattern = made.get("pattern")
    if isinstance(pattern, str):
        literal = _JAVASCRIPT_PATTERN.fullmatch(pattern)
        if literal:
            made["pattern"] = "(?i)" * ("i" in literal[2]) + literal[1]
    for key in made.keys() & {*_BOUNDS, *_COUNTS}:
        made[key] = _of_type(made[key], "number")
    if "default" in made:
        made["default"] = _of_type(made["default"], made.get("type"))
    choices = listed(made.get("enum"))
    if made.get("type") == "array" and choices and not any(isinstance(each, list) for each in choices):
        made["items"] = {"enum": made.pop("enum"), **mapping(made.get("items"))}
    elif choices:
        made["enum"] = [_of_type(each, made.get("type")) for each in choices]
    return made


def _of_type(choice: object, kind: object) -> object:
    """YAML makes a number of an unquoted 12, and some generators quote every number."""
    if kind == "string" and isinstance(choice, int | float):
        return json.dumps(choice)
    if kind in ("integer", "number", "boolean") and isinstance(choice, str):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(choice)
    return choice


def open_extended_types(document: Document) -> None:
    """Takes `additionalProperties: false` from each schema to which another one adds fields.

    Generators write it on both a base class and its subclass. Taken at its word, each would refuse the other's fields.
    """
    for schema in mappings(document.data):
        if schema.keys().isdisjoint(COMBINING):
            continue
        bases = [each for each in listed(schema.get("allOf")) if _may_have_fields(each)]
        choices = [each for key in ("anyOf", "oneOf") for each in listed(schema.get(key)) if _may_have_fields(each)]
        extended = []
        if bases or choices:
            extended.append(schema)
        if len(bases) + bool(choices) + bool(schema.get("properties")) > 1:
            extended += [part for each in (*bases, *choices) for part in _with_its_bases(document, each)]
        for each in extended:
            if each.get("additionalProperties") is False:
                del each["additionalProperties"]


def _may_have_fields(schema: object) -> bool:
    return any(mapping(schema).get(key) for key in ("properties", "$ref", *COMBINING))


def _with_its_bases(document: Document, schema: object, levels: int = 4) -> Iterator[Schema]:
    """A schema may only stand for another, by a `$ref` or by an `allOf` with one member."""
    yield mapping(schema)
    reference, members = mapping(schema).get("$ref"), listed(mapping(schema).get("allOf"))
    if levels and isinstance(reference, str):
        yield from _with_its_bases(document, document.at(reference), levels - 1)
    elif levels and len(members) == 1:
        yield from _with_its_bases(document, members[0], levels - 1)


def mappings(data: Any) -> Iterator[Schema]:
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
