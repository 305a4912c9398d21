"""Rewrites a JSON Schema of draft 4 to 2020-12, or one from an OpenAPI document, into one form.

The result is a 2020-12 schema that needs nothing outside itself. Each reference in it reads `#/$defs/NAME`, and it has
only keywords that we know, with values of the right type.
"""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jsonschema_rs
import referencing
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7, DRAFT202012

from tools_app.definition import plain_json
from tools_app.definition.file import SCHEMA_MARK
from tools_app.definition.schema import Schema

MAX_PARTS = 50_000  # Schemas inside the schema.
MAX_ALTERNATIVES = 5000  # Schemas that one value may have to be checked against.
NOTHING: Schema = {"not": {}}  # This stands for the schema `false`.

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_MAY_BE_BOOLEAN = ("additionalProperties", "items", "unevaluatedProperties", "unevaluatedItems")
_ONE = (*_MAY_BE_BOOLEAN, "propertyNames", "contains", "not", "if", "then", "else")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas")
_ABOUT = ("title", "description", "default", "examples")


class BadSchema(ValueError):
    """The schema can't be used. The message says why."""


def normalized(schema: object, *, lenient: bool = False) -> Schema:
    """Raises `BadSchema`. If `lenient`, a keyword with a wrong value is dropped, as it must be for other people's."""
    return compilable(Normalizer(schema, lenient=lenient).of(schema))


def compilable(made: Schema) -> Schema:
    try:
        validator(made)
    except ValueError as error:
        raise BadSchema(f"It can't be compiled. {str(error).splitlines()[0][:200]}") from None
    return made


LEADS_OUTSIDE = "leads outside the document, and we fetch and read nothing else."


def bad_reference(reference: str) -> BadSchema:
    if reference.startswith("#"):
        return BadSchema(f"The reference {_short(reference)} leads to nothing inside the document.")
    return BadSchema(f"The reference {_short(reference)} {LEADS_OUTSIDE}")


def validator(schema: Schema) -> jsonschema_rs.Validator:
    """It fetches nothing, matches patterns in linear time, and keeps values out of its messages."""
    options = jsonschema_rs.RegexOptions()
    return jsonschema_rs.Draft202012Validator(schema, offline=True, pattern_options=options, mask="The value")


def _is_pattern(value: object) -> bool:
    with contextlib.suppress(ValueError):
        return isinstance(value, str) and bool(validator({"pattern": value}))
    return False


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and plain_json.is_plain(value)


def _is_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value) and plain_json.is_plain(value)


_COUNTS = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
# The keywords that hold no schema, each with the test for its value.
_VALUES: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("title", "description", "format", "contentMediaType"), lambda it: isinstance(it, str)),
    **dict.fromkeys(("deprecated", "writeOnly", "uniqueItems"), lambda it: isinstance(it, bool)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(_COUNTS, lambda it: _is_number(it) and it == int(it) and 0 <= it < 2**63),
    **dict.fromkeys(("default", "const"), plain_json.is_plain),
    **dict.fromkeys(("enum", "examples"), lambda it: isinstance(it, list) and it and plain_json.is_plain(it)),
    "type": lambda it: it in _TYPES or (_is_names(it) and it and set(it) <= set(_TYPES)),
    "multipleOf": lambda it: _is_number(it) and it > 0,
    "pattern": _is_pattern,
    "required": _is_names,
    "dependentRequired": lambda it: isinstance(it, dict) and all(map(_is_names, [list(it), *it.values()])),
}


class Normalizer:
    """Rewrites schemas whose references point into `document`. A subclass may `adapt` each part first."""

    def __init__(self, document: Any, *, lenient: bool, prefix: str = "") -> None:
        """`prefix` begins the name of each definition."""
        self._lenient, self._prefix = lenient, prefix
        self._resolver = referencing.Registry().resolver_with_root(_resource(document))
        self._names: dict[int, str] = {}  # Of each target, by its identity.
        self._targets: dict[str, Any] = {}
        self._done: dict[str, tuple[Schema, list[str]]] = {}  # Each with the names that it refers to.
        self._referred: list[str] = []
        self._parts = 0

    def of(self, schema: object) -> Schema:
        self._parts = 0
        try:
            root, waiting = self._with_references(schema, self._resolver)
            definitions: Schema = {}
            for name in waiting:  # The list grows meanwhile.
                if name not in definitions:
                    if name not in self._done:
                        self._done[name] = self._with_references(*self._targets[name])
                    definitions[name], more = self._done[name]
                    waiting += more
            whole = root
            if definitions:
                whole = {**root, "$defs": definitions}
            _Alternatives(definitions).check(root)
        except RecursionError:
            raise BadSchema("It is nested too deeply.") from None
        fault = next(plain_json.faults(whole), None)
        if fault:
            raise BadSchema(f"At {fault['field']}: {fault['message']}")
        return whole

    def adapt(self, schema: Schema) -> Schema:
        """A chance to rewrite what is particular to one kind of document. It must not change `schema`."""
        if self._lenient:
            return {key: value for key, value in schema.items() if key != SCHEMA_MARK}
        return schema

    def _with_references(self, schema: object, resolver: Any) -> tuple[Schema, list[str]]:
        self._referred = []
        return self._part(schema, resolver), self._referred

    def _part(self, schema: object, resolver: Any) -> Schema:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise BadSchema(f"It has more than {MAX_PARTS:,} parts.")
        if not isinstance(schema, dict):
            if not isinstance(schema, bool):
                self._fault(f"{_short(schema)} is not a schema.")
            if schema is False:
                return dict(NOTHING)
            return {}
        if _id_of(schema):
            with contextlib.suppress(ValueError):  # It is no URL, so no reference can depend on it.
                resolver = resolver.in_subresource(_resource(schema))
        made = dict(self._keywords(_modern(self.adapt(schema)), resolver))
        if made.get("format") == "password":
            made["writeOnly"] = True  # With both, it counts as a secret input.
        if schema.get("nullable") is True or schema.get("x-nullable") is True:
            return _or_null(made)
        return made

    def _keywords(self, schema: Schema, resolver: Any) -> Iterator[tuple[str, Any]]:
        for key, value in schema.items():
            if key == "$ref" and isinstance(value, str):
                yield key, f"#/$defs/{self._name(value, resolver)}"
            elif key in _ONE:
                if key in _MAY_BE_BOOLEAN and isinstance(value, bool):
                    yield key, value
                else:
                    yield key, self._part(value, resolver)
            elif key in _LISTS and isinstance(value, list) and value:
                yield key, [self._part(each, resolver) for each in value]
            elif key in _MAPS and isinstance(value, dict):
                if key == "patternProperties" and not all(map(_is_pattern, value)):
                    self._fault("A pattern in patternProperties can't be matched in linear time.")
                    yield key, {".*": {}}
                else:
                    yield key, {str(name): self._part(each, resolver) for name, each in value.items()}
            elif key in _VALUES and _VALUES[key](value):
                yield key, _tidy(key, value)
            elif key == SCHEMA_MARK and value is True:
                yield key, value
            elif key in (*_VALUES, *_LISTS, *_MAPS, "$ref"):
                hint = ""
                if key == "pattern":
                    hint = " A pattern can't look ahead or behind."
                self._fault(f"{_short(value)} is no value for {key}.{hint}")

    def _name(self, reference: str, resolver: Any) -> str:
        try:
            found = resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError, AttributeError):  # The last three come from malformed documents.
            raise bad_reference(reference) from None
        name = self._names.get(id(found.contents))
        if name is None:
            stem = re.sub(r"[^\w.-]+", "_", reference.rpartition("/")[2], flags=re.ASCII).strip("_")[:80] or "root"
            name = f"{self._prefix}{stem}"
            number = 0
            while name in self._targets:
                number += 1
                name = f"{self._prefix}{stem}{number}"
            self._names[id(found.contents)], self._targets[name] = name, (found.contents, found.resolver)
        self._referred.append(name)
        return name

    def _fault(self, problem: str) -> None:
        if not self._lenient:
            raise BadSchema(problem)


def _id_of(schema: Any) -> str | None:
    """Before 2019, an `$id` such as `#address` only named a place. References inside it still began at the root."""
    if not isinstance(schema, dict):
        return None
    given = schema.get("$id")
    if isinstance(given, str) and not given.startswith("#"):
        return given
    return None


def _inside(schema: Any) -> Iterable[Any]:
    if isinstance(schema, dict):
        return DRAFT202012.subresources_of(schema)
    return ()


def _anchors(specification: object, schema: Any) -> list[Any]:
    if isinstance(schema, dict):
        return [*DRAFT202012.anchors_in(schema), *DRAFT7.anchors_in(schema)]
    return []


_ANY_DRAFT: referencing.Specification[Any] = referencing.Specification(  # type: ignore[call-arg]
    name="any draft",
    id_of=_id_of,
    subresources_of=_inside,
    anchors_in=_anchors,
    maybe_in_subresource=DRAFT202012.maybe_in_subresource,
)


def _resource(document: Any) -> referencing.Resource[Any]:
    if not isinstance(document, dict):
        document = {}
    return _ANY_DRAFT.create_resource(document)


def _modern(schema: Schema) -> Schema:
    """The keywords of older drafts, as 2020-12 writes them."""
    schema = dict(schema)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"] or [True], schema.get("additionalItems", True)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    needs = schema.get("dependencies")
    if isinstance(needs, dict):
        for name, need in needs.items():
            key = "dependentSchemas"
            if isinstance(need, list):
                key = "dependentRequired"
            others = schema.get(key, {})
            if isinstance(others, dict):
                schema[key] = {**others, name: need}
    return schema


def _tidy(key: str, value: Any) -> Any:
    if key in ("required", "type") and isinstance(value, list):
        return list(dict.fromkeys(value))  # A provider refuses every tool if one repeats a name.
    if key in _COUNTS:
        return int(value)
    if isinstance(value, str):
        return plain_json.storable(value)
    return value


def _or_null(schema: Schema) -> Schema:
    if "type" in schema and not schema.keys() & {"$ref", "const", *_LISTS}:
        if isinstance(schema["type"], str):
            types = [schema["type"]]
        else:
            types = schema["type"]
        if None not in schema.get("enum", [None]):
            choices = {"enum": [*schema["enum"], None]}
        else:
            choices = {}
        return {**schema, "type": list(dict.fromkeys([*types, "null"])), **choices}
    about = {key: value for key, value in schema.items() if key in _ABOUT}
    rest = {key: value for key, value in schema.items() if key not in _ABOUT}
    if rest:
        return {**about, "anyOf": [rest, {"type": "null"}]}
    return about


class _Alternatives:
    """Counts the schemas that apply to one value, and cuts each cycle of references that never enters the value.

    Such cycles are common where a base type lists its subtypes, and each subtype includes the base.
    """

    def __init__(self, definitions: Schema) -> None:
        self._definitions = definitions
        self._counts: dict[str, int | None] = {}  # None while it is being counted.

    def check(self, root: Schema) -> None:
        for name in self._definitions:
            self._named(name)
        for each in (root, *self._definitions.values()):
            self._everywhere(each)

    def _everywhere(self, schema: Schema) -> None:
        self._count(schema)
        for child in _children(schema, (*_ONE, *_LISTS, *_MAPS)):
            self._everywhere(child)

    def _named(self, name: str) -> int | None:
        if name not in self._counts:
            self._counts[name] = None
            self._counts[name] = self._count(self._definitions[name])
        return self._counts[name]

    def _count(self, schema: Schema) -> int:
        same_value = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "dependentSchemas")
        total = 1 + sum(map(self._count, _children(schema, same_value)))
        if "$ref" in schema:
            count = self._named(schema["$ref"].rpartition("/")[2])
            if count is None:
                del schema["$ref"]
            total += count or 0
        if total > MAX_ALTERNATIVES:
            raise BadSchema(f"One value would have to be checked against more than {MAX_ALTERNATIVES:,} schemas.")
        return total


def _children(schema: Schema, keywords: tuple[str, ...]) -> Iterator[Schema]:
    for key, value in schema.items():
        if key in keywords:
            if key in _MAPS:
                members = value.values()
            elif key in _LISTS:
                members = value
            else:
                members = [value]
            yield from (each for each in members if isinstance(each, dict))


def _short(value: object) -> str:
    return plain_json.storable(repr(value)[:100])
