"""The parts of JSON Schema that providers accept. A constraint that one drops is put into the description."""

import re
from collections import Counter
from dataclasses import dataclass

from tools_app.definition import plain_json
from tools_app.definition.schema import Schema, map_children

_STRUCTURE = ("type", "description", "enum", "anyOf", "items", "properties", "required", "additionalProperties")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_RENAMED = {"oneOf": "anyOf"}
_UNTOLD = ("title", "$schema")
_LOOKAROUND_OR_BACKREFERENCE = re.compile(r"\(\?<?[=!]|\\[1-9]")


class Inexpressible(ValueError):
    pass


@dataclass(frozen=True)
class Subset:
    keywords: tuple[str, ...] | None = None  # The keywords that it takes besides the structural ones. None means all.
    closed: bool = False  # Every value has a type, and every object lists its fields.
    all_required: bool = False  # An optional field is sent as null, which we read as its default.
    max_depth: int = plain_json.MAX_DEPTH
    max_sizes: tuple[tuple[str, int], ...] = ()  # These limit a whole schema. `_sizes` has their names.

    def fit(self, schema: Schema, *, passes_null: bool = False) -> Schema:
        """The schema within this subset. Raises `Inexpressible`."""
        if passes_null and self.all_required:
            _require_null_to_mean_nothing(schema)
        fitted = self._fit(schema, 0)
        sizes = Counter[str]()
        if self.max_sizes:
            sizes = _sizes(fitted)
        for name, limit in self.max_sizes:
            if sizes[name] > limit:
                raise Inexpressible(f"It has {sizes[name]:,} {name}, and the limit is {limit:,}.")
        return fitted

    def _fit(self, schema: Schema, depth: int) -> Schema:
        schema = {_RENAMED.get(key, key): value for key, value in schema.items() if key not in _UNTOLD}
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        is_root = depth == 0
        depth += schema.get("type") in ("object", "array")
        if self.closed:
            # A model has no use for fields that aren't listed, unless an input lists none.
            if (schema.get("properties") or is_root) and "patternProperties" not in schema:
                schema.setdefault("additionalProperties", False)
            if schema.get("type") == "object":
                schema.setdefault("properties", {})
            _require_closed(schema)
        if depth > self.max_depth:
            raise Inexpressible(f"It nests more than {self.max_depth} levels deep.")
        fitted = map_children(self._without_the_rest(schema), lambda child: self._fit(child, depth))
        if self.all_required and "properties" in fitted:
            required = fitted.get("required", ())
            fields = dict(fitted["properties"])
            for name, field in fields.items():
                if name not in required:
                    fields[name] = _nullable(field)
            fitted |= {"properties": fields, "required": list(fields)}
        return fitted

    def _without_the_rest(self, schema: Schema) -> Schema:
        kept = {key: value for key, value in schema.items() if self._takes(key, value)}
        dropped = [
            f"{key}: {plain_json.dumps(value)}"
            for key, value in schema.items()
            if key not in kept and value is not None
        ]
        if dropped:
            kept["description"] = f"{schema.get('description', '')} ({', '.join(dropped)})".strip()
        return kept

    def _takes(self, key: str, value: object) -> bool:
        if self.keywords is None or key in _STRUCTURE:
            return True
        if key == "format" and value not in _FORMATS:
            return False
        return key in self.keywords and not (key == "pattern" and _LOOKAROUND_OR_BACKREFERENCE.search(str(value)))


def _sizes(schema: Schema) -> Counter[str]:
    sizes: Counter[str] = Counter()

    def count(part: Schema) -> Schema:
        choices, fields = part.get("enum", ()), part.get("properties", ())
        characters = sum(len(str(each)) for each in choices)
        sizes["fields"] += len(fields)
        sizes["enum values"] += len(choices)
        sizes["characters in names and enum values"] += characters + sum(map(len, fields))
        if len(choices) > 250:
            sizes["characters in one long enum"] = max(sizes["characters in one long enum"], characters)
        return map_children(part, count)

    count(schema)
    return sizes


def _require_closed(schema: Schema) -> None:
    if not {"type", "anyOf"} & set(schema):
        raise Inexpressible("An input has no one type.")
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        raise Inexpressible("An input is a free-form map, or a recursive model.")
    if not set(schema.get("required", ())) <= set(schema.get("properties", ())):
        raise Inexpressible("An input is required that the schema doesn't describe.")
    if schema.get("type") == "array" and ("prefixItems" in schema or not schema.get("items")):
        raise Inexpressible("An input is a tuple, or a list of anything.")


def _require_null_to_mean_nothing(schema: Schema) -> Schema:
    for name, field in schema.get("properties", {}).items():
        if name not in schema.get("required", ()) and _takes_null(field):
            raise Inexpressible(f"The model would send null to leave out {name!r}, and that might clear it.")
    return map_children(schema, _require_null_to_mean_nothing)


def _takes_null(schema: Schema) -> bool:
    return schema.get("type") == "null" or any(map(_takes_null, schema.get("anyOf", ())))


def _nullable(schema: Schema) -> Schema:
    about = {key: value for key, value in schema.items() if key == "description"}
    options = schema.get("anyOf") or [{key: value for key, value in schema.items() if key not in about}]
    if {"type": "null"} in options:
        return schema
    return {**about, "anyOf": [*options, {"type": "null"}]}


_BOUNDS = ("minimum", "maximum", "minItems", "maxItems")

ANY = Subset()
GEMINI = Subset((*_BOUNDS, "prefixItems"))
CLOSED = Subset(("format",), closed=True)
OPENAI_STRICT = Subset(
    (*_BOUNDS, "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "format"),
    closed=True,
    all_required=True,
    max_depth=10,
    max_sizes=(
        ("fields", 5000),
        ("enum values", 1000),
        ("characters in names and enum values", 120_000),
        ("characters in one long enum", 15_000),
    ),
)
