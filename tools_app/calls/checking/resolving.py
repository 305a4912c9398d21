"""A call's inputs are resolved once: tidied, and with the default of each that wasn't sent.

That goes on record with the call. Approvers see it, and every attempt and replay runs with it. So an input with
`default_factory=uuid4` has one value for the call's life.

`Call.inputs` stays as it was sent, with the fixed inputs. `Call.resolved` adds:

- `tidied`, the inputs after tidying, if that changed anything;
- `defaults`, a place and a value for each;
- `hidden`, the places of those defaults that are stars here, and have their real values in `Call.ciphertext`;
- `schema`, a digest of the tool's schema.
"""

import contextlib
import functools
import hashlib
import itertools
import json
from dataclasses import dataclass
from typing import Any

from tools_app.calls.approving import decisions
from tools_app.calls.checking.outdated import ToolChanged
from tools_app.definition import plain_json, secret_inputs
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.inputs import defaults
from tools_app.definition.inputs.defaults import Default
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call, encryption
from tools_app.runtime.masking import STARS

MAX_DEFAULTS = 100_000
DEFAULTS_CHANGED = "The tool's defaults have changed since the approver saw them. Make the call again."


@dataclass(frozen=True)
class Stored:
    """A call's inputs as its row has them, with the real value of each secret."""

    sent: dict[str, Any]
    defaults: list[Default] | None  # They are None until the call has been resolved.
    is_corrected: bool = False  # An approver has just changed `sent`, and the row doesn't have that yet.


@dataclass(frozen=True)
class Resolved:
    tool: ExuluTool
    value: object  # What the tool's function gets.
    tidied: dict[str, Any]
    defaults: list[Default]

    @property
    def is_too_large_to_store(self) -> bool:
        return len(self.defaults) > MAX_DEFAULTS

    def with_stars(self) -> dict[str, Any]:
        """The inputs as `on_record` will give them."""
        shown, _ = secret_inputs.hide(self.tidied, self.tool)
        if self.defaults:
            shown = defaults.filled_in(shown, [each.with_stars() for each in self.defaults])
        return dict(shown)

    def copy(self) -> object:
        """Another `value`, for code that must not be able to change what will run."""
        return _with_values(_validated(self.tool, self.tidied), self.defaults).value


def read(call: Call) -> Stored:
    """Raises `EncryptionKeyError`."""
    sent = call.real_inputs()
    if call.resolved is None:
        return Stored(sent, None)
    kept = []
    for place, value in call.resolved["defaults"]:
        if value == STARS and place in call.resolved.get("hidden", ()):
            kept.append(Default(place, defaults.take_out(sent, place), is_hidden=True))
        else:
            kept.append(Default(place, value))
    return Stored(sent, kept)


def tidied(call: Call, stored: Stored) -> dict[str, Any]:
    """What was sent, after tidying. What is encrypted has been tidied already."""
    if call.ciphertext or not call.resolved:
        return stored.sent
    return dict(call.resolved.get("tidied", stored.sent))


def resolve(call: Call, tool: ExuluTool, stored: Stored) -> Resolved:
    """Validate the inputs, with the defaults that are on record. Raises `InvalidInputs` or `ToolChanged`."""
    fresh = _validated(tool, stored.sent)
    if stored.defaults is None or _are_same(fresh.defaults, stored.defaults):
        return fresh

    as_before = _with_values(fresh, stored.defaults)
    if decisions.standing(call):
        # An approval covers what the approver saw, and a deployment may have given a default another meaning.
        is_same_tool = call.resolved["schema"] == _digest(tool)
        are_kept = _in_any_order(_plain(as_before.defaults)) == _in_any_order(_plain(stored.defaults))
        if not (is_same_tool and (are_kept or stored.is_corrected)):
            raise ToolChanged(DEFAULTS_CHANGED)
    return as_before


def require_storable(resolved: Resolved) -> None:
    if resolved.is_too_large_to_store:
        message = f"This call can have {MAX_DEFAULTS:,} defaults at most. Send less at a time."
        raise InvalidInputs([plain_json.error_at((), message)])


def changes_to_record(call: Call, resolved: Resolved, stored: Stored) -> dict[str, Any]:
    """The fields to write with the call's next status. There are none once it is resolved, unless its tool changes."""
    if resolved.is_too_large_to_store:
        return {}
    if stored.defaults is not None and _are_same(resolved.defaults, stored.defaults) and not stored.is_corrected:
        return {}

    record: dict[str, Any] = {
        "defaults": [[each.place, each.with_stars().value] for each in resolved.defaults],
        "schema": _digest(resolved.tool),
    }
    shown, _ = secret_inputs.hide(resolved.tidied, resolved.tool)
    if shown != call.inputs:
        record["tidied"] = shown

    hidden = [each for each in resolved.defaults if each.is_hidden]
    if not (hidden or call.ciphertext):
        return {"resolved": record}
    record["hidden"] = [each.place for each in hidden]
    real = defaults.filled_in(resolved.tidied, hidden)
    return {"resolved": record, "ciphertext": encryption.encrypt(plain_json.dumps(real))}


def on_record(call: Call) -> dict[str, Any]:
    """The inputs that the call runs with, with stars for secrets."""
    resolved = call.resolved or {"defaults": []}
    kept = [Default(place, value) for place, value in resolved["defaults"]]
    whole: dict[str, Any] = defaults.filled_in(resolved.get("tidied", call.inputs), kept)
    return whole


def _validated(tool: ExuluTool, sent: dict[str, Any]) -> Resolved:
    value, tidied = tool._parser.parse_and_tidy(sent)
    found = []
    if isinstance(tool.input_schema, type):  # The defaults in a JSON Schema aren't filled in.
        found = list(itertools.islice(defaults.found_in(value, tidied, []), MAX_DEFAULTS + 1))
    return Resolved(tool, value, tidied, found)


def _with_values(fresh: Resolved, earlier: list[Default]) -> Resolved:
    """Give each default the value that it had before. If the tool doesn't take those as inputs, it stays as it is."""
    now = _by_place(fresh.defaults)
    varying = [each for each in earlier if now.get(repr(each.place)) not in (None, _as_text(each.value))]
    if not varying:
        return fresh
    with contextlib.suppress(InvalidInputs):
        value, _ = fresh.tool._parser.parse_and_tidy(defaults.filled_in(fresh.tidied, varying))
        defaults.mark_as_unset(value, fresh.value)
        return Resolved(fresh.tool, value, fresh.tidied, list(defaults.found_in(value, fresh.tidied, [])))
    return fresh


def _are_same(one: list[Default], other: list[Default]) -> bool:
    return _by_place(one) == _by_place(other)


def _by_place(found: list[Default]) -> dict[str, str]:
    return {repr(each.place): _as_text(each.value) for each in found}


def _plain(found: list[Default]) -> dict[str, Any]:
    return {repr(each.place): each.value for each in found}


def _as_text(value: Any) -> str:
    """Values are compared as JSON, because Python takes 1 and True for equal."""
    return json.dumps(value, sort_keys=True)


def _in_any_order(value: Any) -> str:
    """Text that doesn't depend on the order of any list, because a list may stand for a set."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{name!r}:{_in_any_order(each)}" for name, each in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(sorted(map(_in_any_order, value))) + "]"
    return repr(value)


@functools.lru_cache(maxsize=8192)
def _digest(tool: ExuluTool) -> str:
    described = _in_any_order(tool.json_schema)
    if "'serialization'" in repr(getattr(tool.input_schema, "__pydantic_core_schema__", "")):
        described += " as input"  # Some records hold what a serializer wrote, which must never be taken as an input.
    return hashlib.sha256(described.encode()).hexdigest()[:16]
