"""Spells out each `discriminator` as plain JSON Schema: a choice of subtypes, each with the value of its tag.

A model could otherwise see neither the subtypes of a parent, nor what to write in the field that tells them apart.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tools_app.definition.schema import Schema
from tools_app.sources.openapi.document import Document, listed, mapping, text
from tools_app.sources.openapi.quirks import mappings

MAX_SUBTYPES = 100  # A parent with more is shown as it is, since they would never fit.

_BASES = "x-exulu-bases"  # The section that we add to a document, with what each type passes on to its subtypes.
_UNIONS = ("oneOf", "anyOf")
_OF_THE_WHOLE = ("type", "title", "description", "nullable", "x-nullable", "readOnly", "deprecated")


@dataclass(frozen=True)
class _Discriminator:
    field: str
    values: dict[str, list[str]]  # By the reference of each subtype that its `mapping` names.
    is_required: bool


def spell_out(document: Document) -> None:
    """It changes the document."""
    _Families(document).spell_out()
    for schema in list(mappings(document.data)):
        discriminator = _discriminator(document, schema)
        if not discriminator:
            continue
        if schema.keys().isdisjoint(_UNIONS) and discriminator.values:
            schema["anyOf"] = [{"$ref": each} for each in discriminator.values]
        for key in schema.keys() & _UNIONS:
            schema[key] = [_tagged(document, each, discriminator) for each in listed(schema[key])]


class _Families:
    """The named types that extend, by `allOf`, one that has a discriminator."""

    def __init__(self, document: Document) -> None:
        self._document = document
        section = _section(document)
        self._named = {
            section + name: each for name, each in mapping(document.at(section[:-1])).items() if isinstance(each, dict)
        }
        self._children: dict[str, list[str]] = defaultdict(list)
        for reference, schema in self._named.items():
            for member in listed(schema.get("allOf")):
                self._children[_reference(member)].append(reference)

    def spell_out(self) -> None:
        tags = self._tags()
        # A subtype extends its parent's fields, and neither the parent's tag nor the choice that it becomes.
        bases = {reference: self._base(reference, tags) for reference in tags}
        if bases:
            self._document.data[_BASES] = {_base_name(each): base for each, base in bases.items()}
        forms = {each: {"allOf": [_to_base(each), *tags[each].values()]} for each in tags}
        wholes = {each: self._whole(each, forms) for each in tags}
        for reference, whole in wholes.items():
            self._named[reference].clear()
            self._named[reference].update(whole)

    def _tags(self) -> dict[str, dict[str, Schema]]:
        """For each member of a family and each field that tells it apart, a schema with the field's value."""
        tags: dict[str, dict[str, Schema]] = defaultdict(dict)
        for parent, schema in self._named.items():
            discriminator = _discriminator(self._document, schema)
            if not (discriminator and self._children.get(parent)):
                continue
            for each in self._family(parent):
                if each in discriminator.values or discriminator.field not in tags[each]:
                    tags[each][discriminator.field] = _tag(self._document, each, discriminator)
        return dict(tags)

    def _family(self, parent: str) -> list[str]:
        found = [parent]
        seen = {parent}
        for each in found:  # The list grows meanwhile.
            new = [child for child in self._children.get(each, ()) if child not in seen]
            found += new
            seen.update(new)
        return found

    def _base(self, reference: str, members: dict[str, Any]) -> Schema:
        base = dict(self._named[reference])
        if self._children.get(reference) and _discriminator(self._document, base):
            for key in _UNIONS:
                base.pop(key, None)
        if base.keys().isdisjoint(_UNIONS):  # Some generators repeat the parent's in each subtype.
            base.pop("discriminator", None)
        if "allOf" in base:
            base["allOf"] = [_or_its_base(each, members) for each in listed(base["allOf"])]
        return base

    def _whole(self, reference: str, forms: dict[str, Schema]) -> Schema:
        """What a value of this type may be: one of its subtypes, or the type itself."""
        schema = self._named[reference]
        about = {key: schema[key] for key in _OF_THE_WHOLE if key in schema}
        subtypes = self._family(reference)[1:]
        if not subtypes:
            return {**about, **forms[reference]}
        if len(subtypes) > MAX_SUBTYPES:
            return {**about, "allOf": [_to_base(reference)]}

        choices = [forms[each] for each in subtypes]
        discriminator = _discriminator(self._document, schema)
        if not discriminator:
            return {**about, "anyOf": [*choices, forms[reference]]}
        members = [each for key in _UNIONS for each in listed(schema.get(key))]
        is_abstract = bool(members or discriminator.values) and reference not in discriminator.values
        members += [{"$ref": each} for each in discriminator.values if {"$ref": each} not in members]
        unrelated = [each for each in members if _reference(each) not in (reference, *subtypes)]
        choices += [{"allOf": [_to_base(reference), _tagged(self._document, it, discriminator)]} for it in unrelated]
        if not is_abstract:
            choices.append(forms[reference])
        return {**about, "anyOf": choices}


def _discriminator(document: Document, schema: Schema) -> _Discriminator | None:
    given = schema.get("discriminator")
    field = text(given) or text(mapping(given).get("propertyName"))  # Swagger has only the field's name.
    if not field:
        return None
    values = defaultdict(list)
    for value, target in mapping(mapping(given).get("mapping")).items():
        for reference in (text(target), _section(document) + text(target)):
            if isinstance(document.at(reference), dict):
                values[reference].append(value)
    return _Discriminator(field, dict(values), "defaultMapping" not in mapping(given))


def _tagged(document: Document, member: Any, discriminator: _Discriminator) -> Any:
    """A member that is written out in place has no name, and so no value but one that it gives itself."""
    reference = _reference(member)
    if not reference or len(_choices(document, member, discriminator.field)) == 1:
        return member
    return {"allOf": [member, _tag(document, reference, discriminator)]}


def _tag(document: Document, reference: str, discriminator: _Discriminator) -> Schema:
    """Without a mapping, the value should be the type's name. Many servers have another, so that is only an example."""
    name = reference.rpartition("/")[2]
    schema = mapping(document.at(reference))
    own = text(schema.get("x-discriminator-value") or schema.get("x-ms-discriminator-value"))
    choices = _choices(document, schema, discriminator.field)
    like_the_name = [each for each in choices if text(each).lower() == name.lower()]
    field: Schema = {}
    if reference in discriminator.values:
        mapped = discriminator.values[reference]
        # A mapping's keys are text, also where the field is a number.
        field["enum"] = [each for each in choices if text(each) in mapped] or mapped
    elif own:
        field["enum"] = [own]
    elif like_the_name:
        field["enum"] = like_the_name
    elif not choices:
        field["examples"] = [name]
    kind = document.field(schema, discriminator.field).get("type")
    if kind or not choices:
        field["type"] = kind or "string"
    tag: Schema = {"properties": {discriminator.field: field}}
    if discriminator.is_required:
        tag["required"] = [discriminator.field]
    return tag


def _choices(document: Document, schema: object, name: str) -> list[Any]:
    field = document.field(schema, name)
    if "const" in field:
        return [field["const"]]
    return listed(field.get("enum"))


def _section(document: Document) -> str:
    if document.is_swagger:
        return "#/definitions/"
    return "#/components/schemas/"


def _reference(schema: object) -> str:
    return text(mapping(schema).get("$ref"))


def _base_name(reference: str) -> str:
    return f"{reference.rpartition('/')[2]}.base"


def _to_base(reference: str) -> Schema:
    return {"$ref": f"#/{_BASES}/{_base_name(reference)}"}


def _or_its_base(member: Any, members: dict[str, Any]) -> Any:
    if _reference(member) in members:
        return _to_base(_reference(member))
    return member
