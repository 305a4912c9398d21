"""An approver's corrections to the inputs of a waiting call, such as `{"body.amount": 80}`."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tools_app.agents import access
from tools_app.calls import gate
from tools_app.calls.checking import resolving
from tools_app.definition import fixed_inputs, inputs, plain_json, secret_inputs
from tools_app.definition.errors import Conflict, InvalidInputs
from tools_app.definition.fixed_inputs import Path
from tools_app.definition.inputs import defaults
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Call, encryption


@dataclass(frozen=True)
class Correction:
    fields: dict[str, Any]  # The changes to the call's columns.
    stored: resolving.Stored  # The inputs to check and to judge.
    listed: list[dict[str, Any]]  # What has changed: an `input`, with its `old` and `new` value.
    cleared: dict[str, Path]  # The inputs that it leaves empty.


def editable(call: Call, tool: ExuluTool, row: AgentTool) -> dict[str, Path]:
    """The inputs of this call that may be corrected, with their paths. None may once the call has begun."""
    if call.started_at:
        return {}
    paths = {}
    for name in row.editable:
        if not fixed_inputs.why_not_editable(tool, name, row.all_fixed):
            [(path, _)] = fixed_inputs.placed(tool, {name: None})
            paths[name] = tuple(path)
    return paths


def value_at(whole: Any, path: Path) -> Any:
    for step in path:
        if not isinstance(whole, dict):
            return None
        whole = whole.get(step)
    return whole


def of(call: Call, setup: access.Setup, changes: Mapping[str, Any]) -> Correction | None:
    """It is None if the call has these values already. Raises `Refusal`."""
    tool = setup.tool
    paths = editable(call, tool, setup.row)
    _require_editable(call, changes, paths)
    before = gate.stored_inputs(call)
    on_record = resolving.on_record(call)
    sent = copy.deepcopy(resolving.tidied(call, before))
    for name, value in inputs.read(dict(changes)).items():
        _put(sent, paths[name], value, before.defaults or [])
    sent = tool._parser.tidy(sent)

    listed = []
    for name in changes:
        old, new = value_at(on_record, paths[name]), value_at(sent, paths[name])
        if json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True):
            listed.append({"input": name, "old": old, "new": new})
    if not listed:
        return None

    hidden, secrets = secret_inputs.hide(sent, tool)
    fields = {
        "inputs": hidden,
        "ciphertext": encryption.encrypt(plain_json.dumps(sent)) if secrets else "",
        "original_inputs": call.original_inputs if call.edits else call.inputs,
        "corrections": [*(call.corrections or ()), *listed],
        "edits": call.edits + 1,
    }
    cleared = {each["input"]: paths[each["input"]] for each in listed if each["new"] is None}
    return Correction(fields, resolving.Stored(sent, before.defaults, is_corrected=True), listed, cleared)


def require_no_default(correction: Correction, resolved: dict[str, Any] | None) -> None:
    """An approver who clears an input hasn't seen the default that would take its place."""
    on_record = resolving.on_record(Call(inputs=correction.fields["inputs"], resolved=resolved))
    for name, path in correction.cleared.items():
        default = value_at(on_record, path)
        if default is not None:
            message = f"Left empty, it would be {plain_json.dumps(default)[:100]}. Give the value that you approve."
            raise InvalidInputs([plain_json.error_at((name,), message)])


def are_made(call: Call, changes: Mapping[str, Any]) -> bool:
    """Whether each input has been corrected to this value already, as when a request is sent again."""
    if not changes:
        return True
    latest = {each["input"]: each["new"] for each in call.corrections or () if "tool" not in each}
    return all(name in latest and str(latest[name]) == str(value) for name, value in changes.items())


def tell_parents(call: Call, correction: Correction) -> None:
    """The model sees only the call that it made itself. So that one lists the corrections of all that are below it."""
    theirs = [{"tool": call.tool_id, **each} for each in correction.listed]
    parent_id = call.parent_id
    while parent_id:
        parents = Call.objects.filter(pk=str(parent_id))
        earlier, parent_id = parents.select_for_update().values_list("corrections", "parent").first() or (None, None)
        parents.update(corrections=[*(earlier or ()), *theirs])


def _require_editable(call: Call, changes: Mapping[str, Any], paths: Mapping[str, Path]) -> None:
    if call.started_at:
        raise Conflict("The call has begun, so its inputs can't be corrected.")
    advice = "No input of this tool may be."
    if paths:
        advice = f"These may: {', '.join(paths)}."
    for name in changes:
        if name not in paths:
            raise InvalidInputs([plain_json.error_at((name,), f"This input may not be corrected. {advice}")])


def _put(sent: dict[str, Any], path: Path, value: Any, earlier_defaults: list[defaults.Default]) -> None:
    """An object that holds the input, and was left to its default, keeps the rest of that."""
    holder = sent
    for depth, step in enumerate(path[:-1], start=1):
        if not isinstance(holder.get(step), dict):
            default = next((each.value for each in earlier_defaults if each.place == list(path[:depth])), None)
            holder[step] = copy.deepcopy(default) if isinstance(default, dict) else {}
        holder = holder[step]
    holder[path[-1]] = value
