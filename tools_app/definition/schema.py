"""A pydantic model's JSON Schema, as models are shown it: an object at the root, and no `$ref`."""

import contextlib
from collections.abc import Callable
from typing import Any

import pydantic_core
from django.utils.functional import Promise
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from tools_app.definition import docstrings, plain_json
from tools_app.definition.file import SCHEMA_MARK

Schema = dict[str, Any]

DECIMAL = "x-decimal"  # This marks the forms of a Decimal, for our own use. Models aren't shown it.
OWN_READING = "x-own-reading"  # Likewise, this marks a value that the developer's validator reads before pydantic.

_NOT_SHOWN = ("$defs", "discriminator", DECIMAL, OWN_READING)
GIVE_ONE_SET = "Give one of these sets of fields: "
GIVE_AN_ID = "Give the id of a file that the user uploaded or a tool made, not its name or content."

_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "contains", "not", "contentSchema")
_LIST_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED_SCHEMAS = ("properties", "patternProperties")
_COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf"})
_ABOUT = ("title", "description", "default", "examples")
_MAX_COMBINATIONS = 64  # Several unions that all apply multiply. Past this, the later ones are left to the validator.


def of_model(model: type[BaseModel]) -> Schema:
    """The model's own schema, with its references. It is plain JSON, whatever the developer has put into it."""
    schema = model.model_json_schema(schema_generator=_Generator)
    definitions = {name: _plain(each) for name, each in schema.pop("$defs", {}).items()}
    return {**_plain(schema), "$defs": definitions}


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def decimal_schema(self, schema: Any) -> Schema:
        made = super().decimal_schema(schema)
        if "anyOf" in made:
            return {**made, "anyOf": [{**each, DECIMAL: True} for each in made["anyOf"]]}
        return made

    def function_before_schema(self, schema: Any) -> Schema:
        return _own_reading(super().function_before_schema(schema))

    def function_wrap_schema(self, schema: Any) -> Schema:
        return _own_reading(super().function_wrap_schema(schema))

    def encode_default(self, dft: Any) -> Any:
        if isinstance(dft, Promise):
            return str(dft)
        return super().encode_default(dft)

    def model_schema(self, schema: Any) -> Schema:
        made, model = super().model_schema(schema), schema["cls"]
        described = docstrings.parameters(model.__doc__)
        for name, field in model.model_fields.items():
            shown = made.get("properties", {}).get(field.alias or name)
            text = docstrings.of_field(field) or described.get(name)
            if shown is not None and text:
                shown.setdefault("description", text)
        return made


def _own_reading(schema: Schema) -> Schema:
    """Only dates and times are marked. A validator may take numbers for them that we would refuse or rewrite."""
    if "anyOf" in schema:
        return {**schema, "anyOf": [_own_reading(each) for each in schema["anyOf"]]}
    if schema.get("format") in ("date", "date-time", "time"):
        return {**schema, OWN_READING: True}
    return schema


def _plain(schema: Schema) -> Schema:
    """A keyword that JSON can't carry, such as a default of infinity, is left out. pydantic still applies it."""
    plain = {}
    for key, value in map_children(schema, _plain).items():
        if key in (*_ONE_SCHEMA, *_LIST_OF_SCHEMAS, *_NAMED_SCHEMAS):
            plain[key] = value
        elif isinstance(value, str | Promise):
            plain[key] = plain_json.storable(str(value))
        else:
            with contextlib.suppress(ValueError, TypeError):
                written = pydantic_core.to_jsonable_python(value, fallback=_lazy_text)
                if key == "enum":
                    written = list(filter(plain_json.is_plain, written))
                if plain_json.is_plain(written):
                    plain[key] = written
    return plain


def _lazy_text(value: object) -> str:
    if not isinstance(value, Promise):
        raise TypeError(f"A {type(value).__name__} is not JSON.")
    return str(value)


def map_children(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each schema directly inside. Field names and defaults are not schemas."""

    def child(value: object) -> object:
        if isinstance(value, dict):
            return change(value)
        return value

    copy = dict(schema)
    for key, value in schema.items():
        if key in _ONE_SCHEMA:
            copy[key] = child(value)
        elif key in _LIST_OF_SCHEMAS:
            copy[key] = [child(each) for each in value]
        elif key in _NAMED_SCHEMAS:
            copy[key] = {name: child(each) for name, each in value.items()}
    return copy


def referred(schema: Schema, definitions: Schema) -> Schema:
    """What a `$ref` points at, with the keywords that stand beside it."""
    target = definitions[schema["$ref"].rsplit("/", 1)[-1]]
    return {**target, **{key: value for key, value in schema.items() if key != "$ref"}}


def branches(schema: Schema, definitions: Schema) -> list[Schema]:
    """The alternatives that `schema` allows, with references followed, unions flattened and `allOf` merged.

    Merging is close enough to tidy and describe a value by. Validation uses the schema itself.
    """
    if not schema.keys() & _COMBINING:
        return [schema]
    own = {key: value for key, value in schema.items() if key not in _COMBINING}
    found: list[Schema] = [{}]
    parts = [[each] for each in schema.get("allOf", ())] + [schema[key] for key in ("anyOf", "oneOf") if key in schema]
    if "$ref" in schema:
        parts.insert(0, [definitions[schema["$ref"].rsplit("/", 1)[-1]]])
    for members in parts:
        options = [each for member in members for each in branches(member, definitions)]
        if len(found) == 1 or len(found) * len(options) <= _MAX_COMBINATIONS:
            found = [_both(one, other) for one in found for other in options]
    if len(found) > 1:  # What is said of a union as a whole isn't said of each of its members.
        own = {key: value for key, value in own.items() if key not in _ABOUT}
    found = [_both(each, own) for each in found]
    return list(filter(_is_possible, found)) or found


def _is_possible(schema: Schema) -> bool:
    """An `enum` may narrow a union of constants down to a few of them."""
    return "const" not in schema or schema["const"] in schema.get("enum", [schema["const"]])


def _both(one: Schema, other: Schema) -> Schema:
    if not one or not other:
        return one or other
    both = {**one, **other}
    if "properties" in one and "properties" in other:
        fields = both["properties"] = {**one["properties"], **other["properties"]}
        for name in one["properties"].keys() & other["properties"].keys():
            fields[name] = _both_fields(one["properties"][name], fields[name])
    if "required" in one and "required" in other:
        both["required"] = list(dict.fromkeys([*one["required"], *other["required"]]))
    if one.get("type") == "null" or (isinstance(one.get("type"), str) and isinstance(other.get("type"), list)):
        both["type"] = one["type"]
    return both


def _both_fields(one: Schema, other: Schema) -> Schema:
    """Fields with schemas inside them are merged only when somebody looks, because they may be recursive."""
    if not (one.keys() | other.keys()) & {*_COMBINING, *_ONE_SCHEMA, *_LIST_OF_SCHEMAS, *_NAMED_SCHEMAS}:
        return {**one, **other}
    return {"allOf": list({id(part): part for each in (one, other) for part in _parts(each)}.values())}


def _parts(schema: Schema) -> list[Schema]:
    if schema.keys() == {"allOf"}:
        return list(schema["allOf"])
    return [schema]


def identity(schema: Schema) -> tuple[int, ...]:
    """What stays the same about a field from `branches`, though a merged one is a new object each time."""
    return tuple(map(id, _parts(schema)))


def beside(schema: Schema, definitions: Schema) -> list[Schema]:
    """The schemas directly inside that are about the same value, and not about a field or an item of it."""
    if "$ref" in schema:
        target = [definitions[schema["$ref"].rsplit("/", 1)[-1]]]
    else:
        target = []
    members = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    conditions = [schema[key] for key in ("not", "if", "then", "else") if key in schema]
    found = (*target, *members, *conditions, *schema.get("dependentSchemas", {}).values())
    return [each for each in found if isinstance(each, dict)]


def export(source: Schema) -> Schema:
    """The schema to show to models. Raises ValueError if the root is not an object or a union of objects."""
    definitions = source.get("$defs", {})

    def inline(schema: Schema, above: tuple[str, ...]) -> Schema:
        reference = schema.get("$ref")
        if reference:
            target = referred(schema, definitions)
            if reference not in above:
                return inline(target, (*above, reference))
            # A recursive model is spelled out once. Inputs are still validated to their full depth.
            note = f"Has the same shape as the {target.get('title', 'value')} above."
            note = _followed_by(schema.get("description", ""), note)
            if "type" in target:
                return inline({"type": target["type"], "description": note}, ())
            return inline({"description": note}, ())
        kept = {key: value for key, value in schema.items() if key not in _NOT_SHOWN}
        if kept.pop(SCHEMA_MARK, False):
            kept.pop("default", None)  # It would be a file's name, which a model might send for an id.
            kept["description"] = _followed_by(kept.get("description", ""), GIVE_AN_ID)
        if kept.get("type") == "array":
            kept.setdefault("items", {})  # A tuple has none, and some clients and providers refuse an array without it.
        if "properties" in kept:
            kept.setdefault("additionalProperties", False)
        return map_children(kept, lambda each: inline(each, above))

    options = branches(inline(source, ()), {})
    if any(option.get("type") != "object" for option in options):
        raise ValueError("its root is not an object. Put the value in a field of a model.")
    if len(options) == 1:
        return {"properties": {}, **options[0]}
    return merged_objects(options)


def merged_objects(options: list[Schema]) -> Schema:
    """One object with the fields of all the options. No provider takes a union at the root."""
    variants: dict[str, list[Schema]] = {}
    for option in options:
        for name, field in option.get("properties", {}).items():
            if field not in variants.setdefault(name, []):
                variants[name].append(field)
    have_all_fields = all(len(option.get("properties", ())) == len(variants) for option in options)
    is_by_required = have_all_fields and len({tuple(option.get("required", ())) for option in options}) > 1
    telling_key = "properties"
    if is_by_required:
        telling_key = "required"
    sets = (option.get(telling_key, ()) for option in options)
    shapes = " or ".join(f"({', '.join(names)})" for names in sets)
    return {
        "type": "object",
        "description": f"{GIVE_ONE_SET}{shapes}.",
        "properties": {name: _one_of_these(each) for name, each in variants.items()},
        "required": [name for name in variants if all(name in option.get("required", ()) for option in options)],
        "additionalProperties": any(option.get("additionalProperties", True) is not False for option in options),
    }


def _followed_by(description: str, sentence: str) -> str:
    description = description.strip()
    if not description:
        return sentence
    if description[-1] not in ".!?:":
        description += "."
    return f"{description} {sentence}"


def _one_of_these(schemas: list[Schema]) -> Schema:
    if len(schemas) == 1:
        return schemas[0]
    return {"anyOf": schemas}
