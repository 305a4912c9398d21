"""The controls with which an approver corrects a call's inputs, and the corrections that have been made."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tools_app.agents.rules import slips
from tools_app.calls.approving import corrections
from tools_app.calls.checking import resolving
from tools_app.definition import plain_json
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Call
from tools_app.pages.shown_inputs import spelled_out

PREFIX = "input."
Form = Mapping[str, Any]


@dataclass(frozen=True)
class Editable:
    name: str
    stored: str
    is_text: bool  # Otherwise what is typed is read as JSON.
    choices: list[str]
    typed: str

    @property
    def control(self) -> str:
        return f"{PREFIX}{self.name}"

    @property
    def is_long(self) -> bool:
        return "\n" in self.stored or "\r" in self.stored or len(self.stored) > 60


@dataclass(frozen=True)
class Corrected:
    name: str
    old: str
    new: str


def editable(call: Call, tool: ExuluTool | None, row: AgentTool | None) -> list[Editable]:
    if not (tool and row and row.editable and call.is_waiting):
        return []
    on_record = resolving.on_record(call)
    controls = []
    for name, path in corrections.editable(call, tool, row).items():
        value, found = corrections.value_at(on_record, path), tool._parser.place_of(name)
        assert found
        shape = found[1]
        is_text = isinstance(value, str) or (value is None and "string" in shape.types)
        choices = sorted(map(_as_typed, shape.choices - {None}))
        if shape.types <= {"boolean", "null"}:
            choices = ["false", "true"]
        controls.append(Editable(name, _as_typed(value), is_text, choices, _as_typed(value)))
    return controls


def as_typed(controls: list[Editable], typed: Form, call: Call) -> list[Editable]:
    """The controls with what was typed into them before a refusal, unless somebody has corrected the call since."""
    if edits_seen(typed, call) != call.edits:
        return controls
    return [replace(each, typed=str(typed.get(each.control, each.typed))) for each in controls]


def changes_in(sent: Form, controls: list[Editable]) -> dict[str, Any]:
    """Raises `InvalidInputs`. A control that the call no longer has is passed on too, so that it is refused."""
    by_name = {each.name: each for each in controls}
    changes = {}
    for name, text in _typed(sent).items():
        control = by_name.get(name)
        if control is None:
            changes[name] = text
        elif text != _with_plain_newlines(control.stored):
            changes[name] = _value(control, text)
    return changes


def was_typed_in(sent: Form) -> bool:
    return bool(_typed(sent))


def edits_seen(sent: Form, call: Call) -> int:
    text = str(sent.get(f"edits.{call.pk}", ""))
    if text.isdecimal() and len(text) < 10:
        return int(text)
    return 0


def made(call: Call) -> list[Corrected]:
    if not call.edits:
        return []
    own = [each for each in call.corrections or () if "tool" not in each]
    return [Corrected(each["input"], _shown(each["old"]), _shown(each["new"])) for each in own]


def _typed(sent: Form) -> dict[str, str]:
    """Each control comes with the text that the page had put into it. Only those that differ from it were typed in."""
    typed = {}
    for control in sent:
        text = _with_plain_newlines(str(sent[control]))
        if control.startswith(PREFIX) and text != _with_plain_newlines(str(sent.get(f"shown.{control}", "\0"))):
            typed[control.removeprefix(PREFIX)] = text
    return typed


def _value(control: Editable, text: str) -> Any:
    if not text.strip():
        return "" if control.is_text else None
    if control.is_text:
        return text
    slip = slips.in_a_number(text.strip())
    if slip:
        raise InvalidInputs([plain_json.error_at((control.name,), slip)])
    try:
        return plain_json.loads(text)
    except ValueError:
        message = "Write a number with a point and no separators, as in 1250.50, or else true, false or JSON."
        raise InvalidInputs([plain_json.error_at((control.name,), message)]) from None


def _as_typed(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _shown(value: Any) -> str:
    return spelled_out(_as_typed(value)) or "nothing"


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
