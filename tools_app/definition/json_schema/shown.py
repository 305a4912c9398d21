"""The schema that models see, made from a normal one: an object at the root, no references, and a bounded size."""

import contextlib

from tools_app.definition import plain_json
from tools_app.definition.file import SCHEMA_MARK
from tools_app.definition.json_schema.normal import NOTHING, BadSchema
from tools_app.definition.schema import GIVE_AN_ID, Schema, branches, identity, map_children, merged_objects

MAX_CHARS = 32_000

# Each attempt spells out fewer levels, or cuts descriptions and long lists of choices shorter, until the schema fits.
_ATTEMPTS = [(12, 4000), (6, 1000), (5, 400), (4, 400), (3, 400), (3, 150), (2, 400), (2, 150), (1, 400), (1, 0)]
_ABOUT = ("title", "description", "default", "examples", "deprecated", "writeOnly")
_FOR_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "format")
_BY_TYPE = {
    "object": ("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems"),
    "string": ("minLength", "maxLength", "pattern", "format", "contentMediaType", SCHEMA_MARK),
    "number": _FOR_NUMBERS,
    "integer": _FOR_NUMBERS,
    "boolean": (),
    "null": (),
}
_TYPE_OF = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", type(None): "null"}


class _TooLarge(Exception):
    pass


def export(source: Schema) -> Schema:
    """Raises `BadSchema`. Inputs are checked against all of `source`, whatever is left out here."""
    for levels, chars in _ATTEMPTS:
        with contextlib.suppress(_TooLarge, RecursionError):
            made = _Writer(source.get("$defs", {}), chars).root(source, levels)
            if len(plain_json.dumps(made)) <= MAX_CHARS:
                return made
    raise BadSchema(f"Its inputs can't be described in {MAX_CHARS:,} characters.")


class _Writer:
    def __init__(self, definitions: Schema, chars: int) -> None:
        self._definitions, self._chars = definitions, chars
        self._room = 4 * MAX_CHARS  # This only stops hopeless work early. Alternatives that are alike collapse later.

    def root(self, schema: Schema, levels: int) -> Schema:
        options = [
            self._typed({**each, "type": "object"}, levels, ())
            for each in branches(schema, self._definitions)
            if "object" in (_types(each) or ["object"])
        ]
        if not options:
            raise BadSchema("Its root is not an object of named inputs.")
        if len(options) == 1:
            return {"properties": {}, **options[0]}
        return merged_objects(options)

    def _any(self, schema: Schema, levels: int, above: tuple[int, ...]) -> Schema:
        options = branches(schema, self._definitions)
        merged = {key: value for each in (*schema.get("allOf", ()), schema) for key, value in each.items()}
        if len(options) == 1:
            about = self._about(options[0])
        else:
            about = self._about(merged)
        union = _mark_of_a_union(schema, options)
        if union in above:
            repeat = {"type": "object", "description": "Has one of the same shapes as the alternatives above."}
            options = [repeat, *(each for each in options if "properties" not in each)]
        elif union:
            above = (union, *above)
        forms: list[Schema] = []
        for option in options:
            if len(options) > 1 or union:
                own = self._about(option)
            else:
                own = {}
            own = {key: value for key, value in own.items() if about.get(key) != value}
            for kind in _types(option) or [""]:
                form = {**own, **self._typed({**option, "type": kind}, levels, above)}
                note = form.pop("note", "")
                if note:
                    form["description"] = f"{own.get('description', '')} {note}".strip()
                if form not in forms:
                    forms.append(form)
        if len(forms) > 1:
            return {**about, "anyOf": forms}
        words = " ".join(filter(None, [about.get("description"), forms[0].get("description")]))
        if words:
            return {**about, **forms[0], "description": words}
        return {**about, **forms[0]}

    def _typed(self, schema: Schema, levels: int, above: tuple[int, ...]) -> Schema:
        """One form of a value, which has one type or none. What must be said in words is under `note`."""
        kind = schema["type"]
        made = {key: value for key, value in schema.items() if key in _BY_TYPE.get(kind, ())}
        if kind:
            made = {"type": kind, **made}
        if kind != "null":
            choices = _choices(schema)
            if choices:
                if len(choices) <= max(self._chars, 30):
                    made["enum"] = choices
                else:
                    made["examples"] = choices[:10]
        if made.pop(SCHEMA_MARK, False):
            made["note"] = GIVE_AN_ID
        fields = made.get("properties")
        if fields:
            # A merged schema is a new object each time, but its fields are those of the source.
            mark = hash(tuple(map(identity, fields.values())))
            if mark in above:
                return {"type": kind, "note": f"Has the same shape as the {schema.get('title', 'object')} above."}
            if levels <= 0:
                return {"type": kind, "note": self._fields_in_words(made)}
            made["properties"] = {name: each for name, each in fields.items() if each != NOTHING}
            above = (*above, mark)
        elif levels < -2:
            return {key: value for key, value in made.items() if key == "type"} | _no_items(kind)
        if kind == "array" and not isinstance(made.get("items"), dict):
            if made.get("items") is False:
                ends = {"maxItems": len(made.get("prefixItems", ()))}
            else:
                ends = {}
            made |= {"items": {}, **ends}
        # A list doesn't count towards the depth, unless it is inside another list: those could nest without end.
        is_level = kind != "array" or above[-1:] == (0,)
        if kind == "array":
            inside = (*above, 0)
        else:
            inside = above
        size = 0
        for key, value in made.items():
            if key == "enum":
                size += len(key) + len(str(value))
            else:
                size += len(key) + 20
        self._spend(size)
        return map_children(made, lambda child: self._any(child, levels - is_level, inside))

    def _fields_in_words(self, schema: Schema) -> str:
        """For an object that lies too deep to be spelled out. Without its tag, a model couldn't write it at all."""
        fields = schema["properties"]
        words = f"Its fields are {', '.join(fields)[: max(self._chars, 50)]}."
        needed = []
        for name in schema.get("required", ())[: self._chars // 20]:
            [only, *others] = branches(fields.get(name, {}), self._definitions)
            choices = _choices({**only, "type": "string"})
            if len(choices) == 1 and not others:
                needed.append(f"{name}: {plain_json.dumps(choices[0])}")
            else:
                needed.append(name)
        if needed:
            words += f" It needs {', '.join(needed)}."
        return words

    def _about(self, schema: Schema) -> Schema:
        about = {key: schema[key] for key in _ABOUT if key in schema and len(str(schema[key])) <= self._chars}
        if self._chars:
            words = schema.get("description", "")
            if len(words) > self._chars:
                about["description"] = f"{words[: self._chars - 1].rstrip()}…"
        if SCHEMA_MARK in schema:
            about.pop("default", None)
        self._spend(20 + len(about.get("description", "")))
        return about

    def _spend(self, chars: int) -> None:
        self._room -= chars
        if self._room < 0:
            raise _TooLarge


def _mark_of_a_union(schema: Schema, options: list[Schema]) -> int | None:
    """What tells a union of objects when it comes again inside itself, as conditions do inside `and` and `or`."""
    parts = [schema, *(each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ()))]
    references = tuple(each["$ref"] for each in parts if "$ref" in each)
    adds_fields = any("properties" in each for each in parts)
    if references and not adds_fields and sum("properties" in each for each in options) > 1:
        return hash(references)
    return None


def _no_items(kind: str) -> Schema:
    if kind == "array":
        return {"items": {}}
    return {}


def _types(schema: Schema) -> list[str]:
    """The types that it declares, or else those that its other keywords imply."""
    declared = schema.get("type")
    if declared:
        if isinstance(declared, str):
            return [declared]
        return list(declared)
    listed = schema.get("enum")
    if "const" in schema:
        listed = [schema["const"]]
    if listed:
        return list(dict.fromkeys(_TYPE_OF.get(type(each), "number") for each in listed))
    if "properties" in schema:
        return ["object"]
    if schema.keys() & {"items", "prefixItems"}:
        return ["array"]
    return []


def _choices(schema: Schema) -> list[object]:
    """Those of its choices that have its one type."""
    if schema["type"] in ("integer", "number"):
        kinds = {"integer", "number"}
    else:
        kinds = {schema["type"]}
    if "const" in schema:
        listed = [schema["const"]]
    else:
        listed = schema.get("enum", [])
    return [each for each in listed if _TYPE_OF.get(type(each), "number") in kinds]
