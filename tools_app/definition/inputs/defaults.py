"""Finds the defaults in validated inputs, at any depth, and writes them as a client would have sent them."""

import copy
import dataclasses
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pydantic_core
from pydantic import AliasChoices, AliasPath, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo

from tools_app.definition import plain_json
from tools_app.runtime.masking import STARS

Place = list[str | int]  # Such as ["tables", 0, "dry_run"].

_LISTS = (list, tuple, set, frozenset, deque)
_SECRETS = (Secret, SecretStr, SecretBytes)


class Default(NamedTuple):
    place: Place
    value: Any
    is_hidden: bool = False  # It holds a secret, or its field has `exclude=True`.

    def with_stars(self) -> "Default":
        if self.is_hidden:
            return self._replace(value=STARS)
        return self


class _Field(NamedTuple):
    name: str  # The name under which it is sent.
    value: object
    is_excluded: bool = False


def found_in(parsed: object, sent: Any, place: Place) -> Iterator[Default]:
    """What the tool will get and wasn't sent. `sent` has been tidied."""
    if isinstance(parsed, RootModel):
        parsed = parsed.root

    if sent is None and parsed is not None:  # A validator has made a value of it.
        yield Default(place, _written(parsed), _is_hidden(parsed))
    elif isinstance(sent, list) and isinstance(parsed, _LISTS):
        for index, (member, item) in enumerate(zip(parsed, sent, strict=False)):
            if isinstance(item, dict | list):
                yield from found_in(member, item, [*place, index])
    elif isinstance(sent, dict):
        for field in _fields(parsed, sent):
            if field.name in sent:
                yield from found_in(field.value, sent[field.name], [*place, field.name])
            else:
                is_hidden = field.is_excluded or _is_hidden(field.value)
                yield Default([*place, field.name], _written(field.value), is_hidden)


def filled_in(sent: Any, defaults: Iterable[Default]) -> Any:
    """A copy of the inputs with each default in its place."""
    whole = copy.deepcopy(sent)
    for default in defaults:
        container = whole
        for step in default.place[:-1]:
            container = container[step]
        container[default.place[-1]] = default.value
    return whole


def take_out(inputs: Any, place: Place) -> Any:
    """Remove the value at this place, and return it."""
    container = inputs
    for step in place[:-1]:
        container = container[step]
    return container.pop(place[-1])


def mark_as_unset(filled: object, original: object) -> None:
    """Defaults that were filled in to keep their values must not pass for sent, as `exclude_unset` would take them."""
    if isinstance(filled, BaseModel) and isinstance(original, BaseModel):
        filled.model_fields_set.intersection_update(original.model_fields_set)
    for one, other in zip(_members(filled), _members(original), strict=False):
        mark_as_unset(one, other)


def _members(value: object) -> Iterable[object]:
    if isinstance(value, _LISTS):
        return value
    return [field.value for field in _fields(value, {})]


def _fields(value: Any, sent: Mapping[str, Any]) -> list[_Field]:
    if isinstance(value, BaseModel):
        declared = type(value).model_fields.items()
        fields = [_Field(_name(name, info, sent), getattr(value, name), bool(info.exclude)) for name, info in declared]
        return fields + [_Field(name, extra) for name, extra in (value.model_extra or {}).items()]

    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        inputs = [field for field in dataclasses.fields(value) if field.init and hasattr(value, field.name)]
        return [_Field(_name(field.name, field.default, sent), getattr(value, field.name)) for field in inputs]

    if isinstance(value, Mapping):
        names = [str(_written(key)) for key in value]
        if len(names) == len(sent) and set(names) != set(sent):
            names = list(sent)  # Validation has respelled the keys, and kept their order.
        return [_Field(name, member) for name, member in zip(names, value.values(), strict=True)]
    return []


def _name(attribute: str, info: object, sent: Mapping[str, Any]) -> str:
    """The name under which the field was sent, or else would be."""
    if not isinstance(info, FieldInfo) or info.validation_alias is None:
        return attribute
    aliases = [info.validation_alias]
    if isinstance(info.validation_alias, AliasChoices):
        aliases = list(info.validation_alias.choices)
    names = []
    for alias in aliases:
        if isinstance(alias, AliasPath):
            names.append(str(alias.path[0]))
        else:
            names.append(str(alias))
    return next((name for name in (*names, attribute) if name in sent), names[0])


def _is_hidden(value: object) -> bool:
    if isinstance(value, _SECRETS):
        return True
    if any(field.is_excluded for field in _fields(value, {})):
        return True
    return any(map(_is_hidden, _members(value)))


def _written(value: object) -> Any:
    """The value as JSON. None of the developer's serializers is asked, since those write output, and this is input."""
    if isinstance(value, _SECRETS):
        return _written(value.get_secret_value())
    if isinstance(value, RootModel):
        return _written(value.root)
    if isinstance(value, set | frozenset):  # Each process has its members in another order.
        return sorted(map(_written, value), key=repr)
    if isinstance(value, _LISTS):
        return [_written(member) for member in value]
    if isinstance(value, BaseModel | Mapping) or dataclasses.is_dataclass(value):
        return {field.name: _written(field.value) for field in _fields(value, {})}
    if isinstance(value, Iterator):  # Writing it would use it up.
        return _described(value)
    try:
        written = pydantic_core.to_jsonable_python(value, fallback=_described)
    except ValueError:  # These are bytes that aren't UTF-8.
        return repr(value)
    if plain_json.is_plain(written):
        return written
    return repr(written)


def _described(value: object) -> str:
    """Text for a default such as `UNSET = object()`. Its address is left out, since each process has another."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))
