"""An operation's inputs as JSON Schemas: one to check them by, and one to show to models.

Hundreds of operations may share one large body, so each is rewritten once.
"""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

from tools_app.definition.file import SCHEMA_MARK
from tools_app.definition.json_schema import normal, shown
from tools_app.definition.schema import Schema, map_children
from tools_app.sources.openapi import quirks, subtypes
from tools_app.sources.openapi.document import Document, listed, mapping, text

FILE: Schema = {"type": "file"}

_ONLY_FOR_READERS = ("title", "description", "examples", "deprecated")


@dataclass(frozen=True)
class Inputs:
    checked: Schema
    shown: Schema


class Schemas:
    def __init__(self, document: Document) -> None:
        subtypes.spell_out(document)
        quirks.open_extended_types(document)
        self._document = document
        self._normalizers = {with_files: _Normalizer(document, with_files) for with_files in (False, True)}
        self._made: dict[str, Inputs] = {}
        self._bare: dict[int, tuple[Schema, Schema]] = {}

    def inputs(
        self, fields: dict[str, Schema], required: list[str], *, with_files: bool = False, is_partial: bool = False
    ) -> Inputs:
        """If `is_partial`, no field inside them is required. Raises `BadSchema`."""
        # A parameter's schema may be that of a read-only field, such as an id. It is an input all the same.
        fields = {name: {**each, "readOnly": False} for name, each in fields.items()}
        root = {"type": "object", "properties": fields, "required": [], "additionalProperties": False}
        key = json.dumps([root, required, with_files, is_partial])
        if key not in self._made:
            whole = self._normalizers[with_files].of(root)
            if is_partial:
                whole = _partial(whole)
            whole["required"] = required  # A parameter must be sent even if it has a default.
            definitions = {name: self._definition(each) for name, each in whole.get("$defs", {}).items()}
            if definitions:
                checked = {**_bare(whole), "$defs": definitions}
            else:
                checked = _bare(whole)
            self._made[key] = Inputs(normal.compilable(checked), shown.export(whole))
        return self._made[key]

    def with_body(self, others: Inputs, schema: Schema, about: str, is_required: bool, **options: bool) -> Inputs:
        if about:
            schema = {**schema, "description": about}
        required = []
        if is_required:
            required.append("body")
        body = self.inputs({"body": schema}, required, **options)
        return Inputs(_joined(others.checked, body.checked), _joined(others.shown, body.shown))

    def has_files(self, schema: object, levels: int = 4) -> bool:
        with contextlib.suppress(ValueError):
            shape = self._document.follow(schema)
            inside = [*mapping(shape.get("properties")).values(), shape.get("items")]
            inside += [each for key in quirks.COMBINING for each in listed(shape.get(key))[:5]]
            return _is_file(shape) or (levels > 0 and any(self.has_files(it, levels - 1) for it in inside[:100] if it))
        return False

    def _definition(self, schema: Schema) -> Schema:
        if id(schema) not in self._bare:
            self._bare[id(schema)] = schema, _bare(schema)  # While it is kept, no other can have its identity.
        return self._bare[id(schema)][1]


def _bare(schema: Schema) -> Schema:
    """Descriptions are most of a document, and checking inputs needs none."""
    return map_children({key: value for key, value in schema.items() if key not in _ONLY_FOR_READERS}, _bare)


def _partial(whole: Schema) -> Schema:
    """A copy in which no object requires a field. A list is replaced whole, so its items stay as they are."""
    definitions = dict(whole.get("$defs", {}))
    waiting = []

    def relaxed(schema: Schema) -> Schema:
        made = {key: value for key, value in schema.items() if key not in ("required", "$defs")}
        if "$ref" in made:
            waiting.append(made["$ref"].rpartition("/")[2])
            made["$ref"] = f"#/$defs/partial.{waiting[-1]}"
        for key in made.keys() & quirks.COMBINING:
            made[key] = list(map(relaxed, made[key]))
        if "properties" in made:
            made["properties"] = {name: relaxed(each) for name, each in made["properties"].items()}
        return made

    root = relaxed(whole)
    for name in waiting:  # The list grows meanwhile.
        if f"partial.{name}" not in definitions:
            definitions[f"partial.{name}"] = relaxed(definitions[name])
    if definitions:
        root["$defs"] = dict(sorted(definitions.items()))
    return root


def _joined(one: Schema, other: Schema) -> Schema:
    both = {**one, "properties": one["properties"] | other["properties"]}
    both["required"] = [*one.get("required", ()), *other.get("required", ())]
    definitions = one.get("$defs", {}) | other.get("$defs", {})
    if definitions:
        both["$defs"] = definitions
    return both


def _is_file(schema: Schema) -> bool:
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema and "properties" not in schema
    return schema.get("type") == "file" or schema.get("format") == "binary" or is_raw


class _Normalizer(normal.Normalizer):
    def __init__(self, document: Document, with_files: bool) -> None:
        super().__init__(document.data, lenient=True, prefix="with_files." * with_files)
        self._document, self._with_files = document, with_files

    def adapt(self, schema: Schema) -> Schema:
        made = quirks.as_meant(super().adapt(schema))
        if self._with_files and _is_file(made):
            return {"type": "string", SCHEMA_MARK: True, **{it: made[it] for it in ("description",) if it in made}}
        if "example" in made:
            made.setdefault("examples", [made["example"]])
        if listed(made.get("required")):
            made["required"] = [each for each in made["required"] if not self._has_default(made, text(each))]
        if made.keys() & {"properties", "allOf"}:
            hidden = self._read_only(made)
        else:
            hidden = set()
        if hidden:
            return self._without(made, hidden)
        return made

    def _has_default(self, schema: Schema, name: str) -> bool:
        """Generators call every column that can't be null required. A field with one choice is a tag, and is needed."""
        field = self._document.field(schema, name)
        is_tag = "const" in field or len(listed(field.get("enum"))) == 1
        is_generated_key = "<pk/>" in text(field.get("description"))  # PostgREST names no default for an identity.
        return is_generated_key or ("default" in field and not is_tag)

    def _read_only(self, schema: Schema, levels: int = 4) -> set[str]:
        found = {name for name, each in mapping(schema.get("properties")).items() if self._is_read_only(each)}
        if not levels:
            return found
        for member in listed(schema.get("allOf"))[:20]:
            found |= self._read_only(self._shape(member), levels - 1)
        return found

    def _is_read_only(self, field: object) -> bool:
        shape = self._shape(field)
        inherited = any(self._shape(each).get("readOnly") is True for each in listed(shape.get("allOf"))[:20])
        return shape.get("readOnly", inherited) is True

    def _without(self, schema: Schema, hidden: set[str], levels: int = 4) -> Schema:
        """One member of an `allOf` may require a field that another one calls read-only."""
        made = dict(schema)
        fields = schema.get("properties")
        if isinstance(fields, dict):
            made["properties"] = fields | dict.fromkeys(hidden & fields.keys(), False)
        required = schema.get("required")
        if isinstance(required, list):
            made["required"] = [each for each in required if not (isinstance(each, str) and each in hidden)]
        if levels:
            members = schema.get("allOf")
            if isinstance(members, list):
                made["allOf"] = [self._member(each, hidden, levels - 1) for each in members]
        return made

    def _member(self, member: Any, hidden: set[str], levels: int) -> Any:
        shape = self._shape(member)
        names = {*mapping(shape.get("properties")), *map(str, listed(shape.get("required")))}
        is_touched = hidden & names - self._read_only(shape)
        if is_touched:
            return self._without(shape, hidden, levels)
        return member

    def _shape(self, schema: object) -> Schema:
        try:
            return self._document.follow(schema)
        except ValueError:  # The reference itself is reported where it is rewritten.
            return {}
