"""What we need of pydantic's core schema: a validator that stops early, and constraints that can never be met."""

import functools
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator

from tools_app.definition.file import SCHEMA_MARK

Node = dict[str, Any]

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "deque", "dict", "frozendict", "ordered-dict", "counter")
_NOT_SCHEMAS = ("default", "metadata", "serialization", "expected", "members", "config", "custom_error_context")
_OBJECTS = ("model", "dataclass", "typed-dict")
_SAMPLES = {"int": 1, "float": 1.0, "bool": True, "str": "a", "list": [], "dict": {}}


@functools.lru_cache(maxsize=8192)
def of(model: type[BaseModel], *, fail_fast: bool) -> Callable[[str], BaseModel]:
    """The function that validates JSON text as the model.

    pydantic builds every error, which takes gigabytes for a long list of wrong rows. With `fail_fast` each collection
    stops at its first. An `Iterable` is always read to its end, so that it is checked before the tool runs, and is
    still whole after an approver has seen it.

    A member of a union must take every field that was sent. Otherwise an object with one wrong value would pass as
    another member, whose fields are all optional, and the tool would run without what was sent.
    """
    configs, changed = [], []
    rivals = _union_members(model.__pydantic_core_schema__)

    def change(node: Node) -> Node:
        if node["type"] in _OBJECTS and node.get("cls") in rivals:
            changed.append(node)
            node = _without_extras(node, node.get("config", {}))
        if node["type"] == "model" and node["cls"] is model:
            configs.append(node.get("config"))
        if node["type"] == "generator":
            changed.append(node)
            node = {**node, "type": "list"}
        if fail_fast and node["type"] in _COLLECTIONS:
            return {**node, "fail_fast": True}
        return node

    schema = _mapped(model.__pydantic_core_schema__, change)
    has_own_way = any("model_validate_json" in vars(each) for each in model.__mro__ if each is not BaseModel)
    if has_own_way or not (fail_fast or changed):
        return model.model_validate_json
    # Without the last argument, pydantic would take each model's existing validator and ignore our changes.
    return SchemaValidator(schema, next(iter(configs), None), _use_prebuilt=False).validate_json


def _union_members(schema: Any) -> set[type]:
    """The classes that compete with another in a union that has no discriminator."""
    by_ref: dict[str, Node] = {}
    unions: list[Node] = []

    def note(node: Node) -> Node:
        if "ref" in node:
            by_ref[node["ref"]] = node
        if node["type"] == "union":
            unions.append(node)
        return node

    def classes(node: Node, seen: tuple[str, ...]) -> set[type]:
        if node["type"] in _OBJECTS:
            if "cls" in node:
                return {node["cls"]}
            return set()
        ref = node.get("schema_ref")
        if ref and ref not in seen:
            return classes(by_ref[ref], (*seen, ref))
        if node["type"] == "union":
            inside = node["choices"]
        else:
            inside = [node.get("schema"), node.get("items_schema")]
        members = map(_without_label, inside)
        return {found for each in members if isinstance(each, dict) for found in classes(each, seen)}

    _mapped(schema, note)
    in_unions: set[type] = set()
    for union in unions:
        members = classes(union, ())
        if len(members) > 1:
            in_unions |= members
    return in_unions


def _without_extras(node: Node, config: Node) -> Node:
    """Refuse unknown fields, unless the class allows them, or has a "before" validator that may add some."""
    if node["type"] in ("model", "dataclass"):
        return {**node, "schema": _without_extras(node["schema"], config)}
    has_fields = node["type"] in ("model-fields", "dataclass-args", "typed-dict")
    is_open = "allow" in (node.get("extra_behavior"), config.get("extra_fields_behavior"))
    if has_fields and not is_open:
        return {**node, "extra_behavior": "forbid"}
    return node


def check_constraints(model: type[BaseModel]) -> None:
    """Raises TypeError for a constraint such as `max_length` on an int. pydantic would raise it on every call."""

    def check(node: Node) -> Node:
        function = _constraint_of(node)
        if (function and _is_a_file(node["schema"])) or (node["type"] == "chain" and _is_a_file(node["steps"][0])):
            raise TypeError("Constraints don't apply to a File. Check its size or its name in a validator.")
        if function:
            kind = node["schema"]["type"]
            if kind in _SAMPLES:
                try:
                    function(_SAMPLES[kind])
                except TypeError:
                    constraint = ", ".join(function.keywords)
                    raise TypeError(f"The constraint {constraint} doesn't apply to {kind}. Remove it.") from None
                except ValueError:
                    pass  # The constraint applies, and the sample doesn't meet it.
        if node["type"] == "chain":
            kind = node["steps"][0]["type"]
            if kind in _SAMPLES.keys() - {"str"}:
                last = node["steps"][-1]
                if last["type"] == "function-wrap" and "pattern" in last["schema"]:
                    raise TypeError(f"The constraint pattern doesn't apply to {kind}. Put it on a str.")
        return node

    _mapped(model.__pydantic_core_schema__, check)


def _constraint_of(node: Node) -> functools.partial[Any] | None:
    """The function by which pydantic applies a constraint to a type that doesn't know it."""
    function = None
    if node["type"] == "function-after":
        function = node["function"]["function"]
    if isinstance(function, functools.partial) and str(function.func.__module__).startswith("pydantic."):
        return function
    return None


def _is_a_file(node: Node) -> bool:
    return SCHEMA_MARK in node.get("metadata", ())


def _mapped(value: Any, change: Callable[[Node], Node]) -> Any:
    """A copy of a core schema, with `change` applied to each schema in it."""
    if type(value) in (list, tuple):
        return type(value)(_mapped(each, change) for each in value)
    if not isinstance(value, dict):
        return value
    if not isinstance(value.get("type"), str):  # These are fields or choices, by name.
        return {name: _mapped(each, change) for name, each in value.items()}
    inside = {key: _mapped(each, change) for key, each in value.items() if key not in _NOT_SCHEMAS}
    return change(value | inside)


def _without_label(choice: object) -> object:
    """A union's choice may be a pair of its schema and a label."""
    if isinstance(choice, tuple):
        return choice[0]
    return choice
