"""What a schema allows at one place in the inputs. It is worked out once for a tool, and not again for each value."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.file import SCHEMA_MARK
from tools_app.definition.schema import DECIMAL, OWN_READING, Schema, branches, identity, referred

JSON_TYPES: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    plain_json.Rounded: "number",
}
_ANY = frozenset({*JSON_TYPES.values(), "null"})
_NUMERALS = frozenset({"number", "integer", "string", "null"})
_VALUES = ("date", "time", "duration", "uuid")  # How the names of formats begin that aren't free text.
_NOT_TEXT = (*_VALUES, "uri", "email", "ipv")


class Shape:
    """A place where a value may follow any of several schemas.

    A schema `is_foreign` unless pydantic wrote it. Then an object takes unlisted fields unless it says otherwise, and
    the reading of dates and addresses is left to the tool.
    """

    def __init__(
        self,
        schemas: Iterable[object],
        definitions: Schema,
        known: dict[Any, "Shape"] | None = None,
        *,
        is_foreign: bool = False,
    ) -> None:
        self.is_foreign = is_foreign
        self._schemas = [_as_schema(each) for each in schemas]
        self._definitions = definitions
        if known is None:
            known = {}
        self._known = known
        self._options = [option for each in self._schemas for option in branches(each, definitions)]
        self.types = frozenset[str]().union(*map(_types, self._options))
        self.formats = {each.get("format") for each in self._options}
        self.takes_numbers = bool(self.types & {"integer", "number"})
        not_text: tuple[str, ...] = _NOT_TEXT
        if is_foreign:
            not_text = _VALUES
        self.takes_text = any(_is_text(each, not_text) for each in self._options)
        self.takes_files = any(SCHEMA_MARK in each for each in self._options)
        self.choices = frozenset[Any]().union(*map(_choices, self._options))
        self.takes_only_choices = all(_choices(each) or _types(each) == {"null"} for each in self._options)
        # Whether a number's digits must arrive whole, because the tool gets a Decimal or an int.
        floats = [each for each in self._options if "number" in _types(each) and DECIMAL not in each]
        self.is_exact = self.takes_numbers and not floats
        # Whether a string here is a number that is written in quotes, so that it keeps its digits.
        is_decimal = any(DECIMAL in each or each.get("format") == "decimal" for each in self._options)
        self.takes_decimals = is_decimal or (is_foreign and len(floats) > 0 and self.types <= _NUMERALS)
        is_ours_to_read = not is_foreign and not any(OWN_READING in each for each in self._options)
        self.takes_times = is_ours_to_read and bool(self.formats & {"date", "date-time", "time"})
        # Values of these types need no tidying here.
        self.untouched: set[type] = {type(None)}
        if self.takes_text:
            self.untouched.add(str)
        if self.takes_numbers or not self.takes_times:
            self.untouched |= {int, float}
        self.wants_an_integer = is_foreign and "integer" in self.types and "number" not in self.types
        if self.wants_an_integer:
            self.untouched.remove(float)
        if "boolean" in self.types or not self.takes_numbers:
            self.untouched.add(bool)

    def inner(self, schemas: list[object]) -> "Shape":
        """The shape of a place inside. A recursive model comes back to a shape that is known already."""
        key = tuple(identity(each) if isinstance(each, dict) else None for each in schemas)
        if self.is_foreign:  # In a recursive union of lists, the repeats would double with each level.
            key, schemas = tuple(dict.fromkeys(key)), list(dict(zip(key, schemas, strict=True)).values())
        if key not in self._known:
            self._known[key] = Shape(schemas, self._definitions, self._known, is_foreign=self.is_foreign)
        return self._known[key]

    @cached_property
    def objects(self) -> list["ObjectShape"]:
        return [ObjectShape(each, self) for each in self._options if "object" in _types(each)]

    @cached_property
    def names(self) -> set[str]:
        """The fields of all of `objects`."""
        return {name for each in self.objects for name in each.fields}

    def field(self, name: str) -> "Shape | None":
        """The shape of a field, whichever of `objects` holds it. It is None if none of them lists or describes it."""
        shapes = [each.fields.get(name, each.extra) for each in self.objects]
        found = [shape for shape in shapes if shape]
        if len(found) > 1:
            return self.inner([schema for shape in found for schema in shape._schemas])
        return next(iter(found), None)

    def holds_files(self) -> bool:
        """Whether a file may be here, or at any depth inside."""
        found = [self]
        for shape in found:  # The list grows meanwhile.
            inside = [field for each in shape.objects for field in (*each.fields.values(), each.extra) if field]
            found += [each for each in dict.fromkeys([*inside, *shape.items]) if each not in found]
        return any(shape.takes_files for shape in found)

    def item(self, index: int) -> "Shape | None":
        if not self.items:
            return None
        return self.items[min(index, len(self.items) - 1)]

    @cached_property
    def is_tagged(self) -> bool:
        """Whether pydantic picks a union's member by a discriminator. Otherwise it tries every member."""
        return not self.is_foreign and len(self._schemas) == 1 and _tries(self._schemas[0], self._definitions) <= 1

    @cached_property
    def members_by_tag(self) -> dict[tuple[str, Any], tuple[int, ...]]:
        """For a field's name and value, the members of `objects` that list the value among the field's choices."""
        members: dict[tuple[str, Any], tuple[int, ...]] = {}
        for index, member in enumerate(self.objects):
            for name, tags in member.tags.items():
                for tag in tags:
                    members[name, tag] = (*members.get((name, tag), ()), index)
        return members

    @cached_property
    def items(self) -> list["Shape"]:
        """The shape of each position in a list. The last one is also that of all later positions."""
        arrays = [each for each in self._options if "array" in _types(each)]
        positions = range(1 + max((len(each.get("prefixItems", ())) for each in arrays), default=-1))
        return [
            self.inner([(each.get("prefixItems", [])[index:] or [each.get("items")])[0] for each in arrays])
            for index in positions
        ]


class ObjectShape:
    def __init__(self, schema: Schema, owner: Shape) -> None:
        properties = schema.get("properties", {})
        self.fields = {name: owner.inner([each]) for name, each in properties.items()}
        self.required = frozenset(schema.get("required", ()))
        choices = {name: _choices(each) for name, each in properties.items()}
        self.tags = {name: tags for name, tags in choices.items() if tags}
        self.keys = owner.inner([schema.get("propertyNames")])
        # This is the shape of fields that it doesn't list, if it takes any. pydantic checks their names.
        extra = schema.get("additionalProperties", "properties" not in schema)
        extras = list(schema.get("patternProperties", {}).values())
        if not extras and extra is not False:
            extras = [extra]
        self.extra: Shape | None = None
        if extras:
            self.extra = owner.inner(extras)
        self.is_open = owner.is_foreign and "additionalProperties" not in schema  # It takes other fields as they are.

    def misfit(self, value: dict[str, Any]) -> tuple[int, int, int, int]:
        """How badly an object suits this member of a union: wrong tags, unknown fields, missing ones, wrong types."""
        given = [name for name in value if value[name] is not None or name in self.required]
        unknown = 0
        if not self.extra:
            unknown = sum(name not in self.fields for name in given)
        return (
            sum(_is_other(value.get(name), tags) for name, tags in self.tags.items()),
            unknown,
            sum(name not in value for name in self.required),
            sum(not kinds(value[name]) & self.fields[name].types for name in given if name in self.fields),
        )


def kinds(value: object) -> set[str]:
    """The JSON Schema types that a value has."""
    if type(value) is int:
        return {"integer", "number"}
    return {JSON_TYPES.get(type(value), "null")}


def _choices(schema: object) -> frozenset[Any]:
    """The strings, numbers and other single values that a `Literal` or an enum lists."""
    if not isinstance(schema, dict):
        return frozenset()
    if schema.keys() == {"allOf"}:
        return next(filter(None, map(_choices, reversed(schema["allOf"]))), frozenset())
    if "const" in schema:
        listed = [schema["const"]]
    else:
        listed = schema.get("enum", ())
    return frozenset(each for each in listed if not isinstance(each, dict | list))


def _is_other(value: object, tags: frozenset[Any]) -> bool:
    return value is not None and (isinstance(value, dict | list) or value not in tags)


def _types(schema: Schema) -> frozenset[str]:
    declared = schema.get("type")
    if declared:
        if isinstance(declared, str):
            return frozenset([declared])
        return frozenset(declared)
    if "enum" in schema:
        return frozenset(JSON_TYPES.get(type(each), "null") for each in schema["enum"])
    return _ANY


def _is_text(schema: Schema, formats: tuple[str, ...]) -> bool:
    """Whether it takes free text, and not just a value that is written as a string, such as a date."""
    is_value = (
        _choices(schema) or schema.keys() & {DECIMAL, SCHEMA_MARK} or str(schema.get("format")).startswith(formats)
    )
    return "string" in _types(schema) and not is_value


def _tries(schema: Schema, definitions: Schema) -> int:
    if "$ref" in schema:
        return _tries(referred(schema, definitions), definitions)
    if "anyOf" in schema:
        return sum(_tries(each, definitions) for each in schema["anyOf"])
    return int("object" in _types(schema))


def _as_schema(given: object) -> Schema:
    if isinstance(given, dict):
        return given
    return {}
