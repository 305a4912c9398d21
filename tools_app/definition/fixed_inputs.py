"""Inputs that an administrator has fixed for a tool on one agent, such as `{"owner": "acme", "body.labels": ["bot"]}`.

Models aren't shown them, a caller who sends one is refused, and they become part of each call's inputs.
"""

import contextlib
import copy
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tools_app.definition import inputs, plain_json, secret_inputs
from tools_app.definition.errors import FieldError, InvalidInputs
from tools_app.definition.inputs.tidying import NOTHING
from tools_app.definition.schema import GIVE_ONE_SET, Schema
from tools_app.definition.tool import ExuluTool

Path = tuple[str, ...]
Placed = Sequence[Sequence[Any]]  # A path and a value for each, as `Call.fixed` keeps them.


def placed(tool: ExuluTool, fixed: Mapping[str, Any]) -> list[list[Any]]:
    """The inputs with their paths. Those that the tool doesn't have are left out."""
    inputs = []
    for name in sorted(fixed):
        found = tool._parser.place_of(name)
        if found:
            inputs.append([list(found[0]), fixed[name]])
    return inputs


def misplaced(tool: ExuluTool, fixed: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each name that can't be fixed, with the reason. It runs none of the developer's code."""
    for name in fixed:
        found = tool._parser.place_of(name)
        outer = next((each for each in fixed if name.startswith(f"{each}.")), None)
        if not found:
            yield name, "The tool has no such input."
        elif secret_inputs.covers(tool, found[0]):
            yield name, "It is a secret, and fixed inputs are stored and shown in clear."
        elif found[1].takes_files:
            yield name, "It is a file, and each file belongs to one user."
        elif outer and len(found[0]) > 1:
            yield name, f"It lies inside {outer}, which is fixed as a whole."


def why_not_editable(tool: ExuluTool, name: str, fixed: Mapping[str, Any]) -> str:
    """Why an approver can't be allowed to correct this input. It is empty if they can."""
    found = tool._parser.place_of(name)
    if not found:
        return "The tool has no such input."
    if secret_inputs.covers(tool, found[0]):
        return "It is a secret, which approvers don't see."
    if tool._parser.takes_files and found[1].holds_files():
        return "It is a file, and each file belongs to one user."
    if any(f"{name}.".startswith(f"{each}.") or each.startswith(f"{name}.") for each in fixed):
        return "It is fixed, or holds an input that is."
    return ""


def problems(tool: ExuluTool, fixed: Mapping[str, Any]) -> dict[str, str]:
    """What is wrong with each name or its value, for a form or a manifest."""
    found = dict(misplaced(tool, fixed))
    if found:
        return found
    try:
        tool.parse(put_in({}, placed(tool, fixed)))
    except InvalidInputs as refusal:
        return blamed(refusal, list(fixed))
    except Exception:  # The developer's validators may not cope without the other inputs.
        return {}
    return {}


def wrong_values(tool: ExuluTool, fixed: Mapping[str, Any]) -> list[str]:
    """The names whose values the tool no longer takes, if all of them are in place. The answer is remembered."""
    if not fixed or any(misplaced(tool, fixed)):
        return []
    return list(_wrong_values(tool, plain_json.dumps(fixed)))


@functools.lru_cache(maxsize=8192)
def _wrong_values(tool: ExuluTool, fixed: str) -> tuple[str, ...]:
    return tuple(sorted(problems(tool, plain_json.loads(fixed))))


def blamed(refusal: InvalidInputs, names: Sequence[str]) -> dict[str, str]:
    """Those of the errors that are about these inputs."""
    return {name: it["message"] for it in reversed(refusal.errors) for name in names if _is_about(it, name)}


def explained(errors: Sequence[FieldError], names: Sequence[str]) -> list[FieldError]:
    """The errors for a caller, who would otherwise be puzzled by those about an input that they didn't send."""
    advice = "An administrator has fixed this input, so change the others to suit it."
    explained: list[FieldError] = []
    for error in errors:
        if any(_is_about(error, name) for name in names):
            explained.append({**error, "message": f"{error['message']} {advice}"})
        else:
            explained.append(error)
    return explained


def _is_about(error: FieldError, name: str) -> bool:
    return f"{error['field']}.".startswith(f"{name}.")


def put_in(sent: dict[str, Any], fixed: Placed) -> dict[str, Any]:
    """A copy of the inputs with the fixed ones. Raises `InvalidInputs` if one was sent."""
    whole = dict(sent)
    for path, value in fixed:
        holder = whole
        for depth, step in enumerate(path):
            is_last = depth == len(path) - 1
            # Some servers ignore the case of names, so another spelling could take the place of ours.
            for name in [each for each in holder if each.casefold() == step.casefold() and (is_last or each != step)]:
                message = "An administrator has fixed this input. Leave it out."
                raise InvalidInputs([plain_json.error_at((*path[:depth], name), message)])
            if is_last:
                holder[step] = copy.deepcopy(value)
            else:
                holder[step] = _as_object(holder.get(step), path[: depth + 1])
            holder = holder[step]
    return whole


def taken_out(sent: dict[str, Any], paths: Sequence[Sequence[str]]) -> dict[str, Any]:
    """A copy of the inputs without what is at these paths, and without objects that held nothing else."""
    rest = {}
    for name, value in sent.items():
        inner = [path[1:] for path in paths if path[0] == name]
        if not inner or (all(inner) and not isinstance(value, dict)):
            rest[name] = value
        elif all(inner):
            others = taken_out(value, inner)
            if others:
                rest[name] = others
    return rest


def as_offered(tool: ExuluTool, fixed: Mapping[str, Any]) -> ExuluTool:
    """The tool for a listing, with a `json_schema` that lacks the fixed inputs."""
    if fixed:
        return _narrowed(tool, tuple(tuple(path) for path, _ in placed(tool, fixed)))
    return tool


@functools.lru_cache(maxsize=8192)
def _narrowed(tool: ExuluTool, paths: tuple[Path, ...]) -> ExuluTool:
    narrowed = copy.copy(tool)
    vars(narrowed)["json_schema"] = functools.reduce(_without, paths, tool.json_schema)
    return narrowed


def _without(schema: Schema, path: Path) -> Schema:
    unions: Schema = {
        key: [_without(each, path) for each in schema[key]] for key in ("anyOf", "oneOf") if key in schema
    }
    name, fields = path[0], dict(schema.get("properties", {}))
    if name not in fields:
        return {**schema, **unions}
    required = [each for each in schema.get("required", ()) if each != name]
    objects = []
    if len(path) > 1:
        inner = _without(fields[name], path[1:])
        objects = _open_to_more(inner)
    if not objects:
        del fields[name]
    else:
        fields[name] = inner
        if all(each.get("required") for each in objects):  # The object is always there now, so it must be complete.
            required.append(name)
    rest = {key: value for key, value in schema.items() if key not in ("required", "default", "examples")}
    if name not in fields:
        words = rest.get("description", "")
        if words.startswith(GIVE_ONE_SET):
            listed = re.escape(name)
            rest["description"] = re.sub(rf", {listed}(?=[,)])|(?<=\(){listed}(, |(?=\)))", "", words)
    reduced = {**rest, **unions, "properties": fields}
    if required:
        reduced["required"] = required
    return reduced


def _open_to_more(schema: Schema) -> list[Schema]:
    """Those forms of an object in which there is anything for a caller to give."""
    members = schema.get("anyOf") or schema.get("oneOf")
    if members:
        return [found for each in members for found in _open_to_more(each)]
    has_room = schema.get("properties") or schema.get("additionalProperties", "properties" not in schema)
    if schema.get("type") == "object" and (has_room or "patternProperties" in schema):
        return [schema]
    return []


def _as_object(value: object, path: Sequence[str]) -> dict[str, Any]:
    if isinstance(value, str) and value not in NOTHING:
        with contextlib.suppress(InvalidInputs):  # Models send objects as JSON text too.
            value = inputs.read(value)
    if value is None or value in NOTHING:
        return {}
    if not isinstance(value, dict):
        raise InvalidInputs([plain_json.error_at(tuple(path), "Must be an object.")])
    return dict(value)
