"""A call's inputs as an approver must see them: every one, with nothing hidden."""

import functools
import json
import unicodedata
from dataclasses import dataclass
from typing import Any

import pydantic_core
from django.utils.text import Truncator

from tools_app.calls.checking import resolving
from tools_app.definition import docstrings
from tools_app.definition.schema import GIVE_AN_ID
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call

_INVISIBLE = ("Cc", "Cf", "Zl", "Zp")
MAIN_INPUTS, MAIN_INPUT_CHARS = 4, 60

# An imported tool may describe its inputs only in its own description, and the page leaves that part out.
_parameters = functools.lru_cache(maxsize=256)(docstrings.parameters)


@dataclass(frozen=True)
class ShownInput:
    name: str
    value: str
    description: str
    is_default: bool = False
    is_fixed: bool = False
    fixed_parts: tuple[str, ...] = ()  # The inputs inside it that an administrator has fixed.


def shown_inputs(call: Call, tool: ExuluTool | None) -> list[ShownInput]:
    """The inputs that the call runs with, defaults included."""
    fields = tool.json_schema["properties"] if tool else {}
    in_the_description = _parameters(tool.description) if tool else {}
    if call.resolved:
        default_places = [place for place, _ in call.resolved["defaults"]]
    else:
        default_places = []
    fixed = [path for path, _ in call.fixed or ()]
    return [
        ShownInput(
            _text(name),
            _text(value),
            _description(fields.get(name, {})) or in_the_description.get(name, ""),
            is_default=[name] in default_places,
            is_fixed=[name] in fixed,
            fixed_parts=tuple(_text(".".join(path[1:])) for path in fixed if path[0] == name and path[1:]),
        )
        for name, value in resolving.on_record(call).items()
    ]


def main_inputs(start: str) -> str:
    """Enough to tell one call from another in a list. `start` is the JSON of its inputs, which may be cut off."""
    try:
        inputs = pydantic_core.from_json(start, allow_partial="trailing-strings")
    except ValueError:
        return ""
    if not isinstance(inputs, dict):
        return ""
    given = [f"{_short(name)}: {_short(value)}" for name, value in inputs.items() if value not in (None, "")]
    if len(given) > MAIN_INPUTS:
        given[MAIN_INPUTS:] = ["…"]
    return ", ".join(given)


def _short(value: object) -> str:
    return Truncator(" ".join(_text(value).split())).chars(MAIN_INPUT_CHARS)


def _description(field: dict[str, Any]) -> str:
    """The sentence on how to pass a file is meant for the model."""
    return str(field.get("description", "")).removesuffix(GIVE_AN_ID).strip()


def _text(value: object) -> str:
    is_text = isinstance(value, str) and value.strip()
    return spelled_out(str(value) if is_text else json.dumps(value, ensure_ascii=False, indent=2))


def spelled_out(text: str) -> str:
    """Characters that don't show, or that turn text around, are replaced by their numbers."""
    hidden = {each for each in set(text) if unicodedata.category(each) in _INVISIBLE} - set("\n\r\t")
    return text.translate({ord(each): f"⟨U+{ord(each):04X}⟩" for each in hidden})
