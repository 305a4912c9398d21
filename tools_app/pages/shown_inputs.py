"""A call's inputs as an approver must see them: every one, with nothing hidden."""

import json
import unicodedata
from dataclasses import dataclass
from typing import Any

from tools_app.calls.checking import resolving
from tools_app.definition.schema import GIVE_AN_ID
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call

_INVISIBLE = ("Cc", "Cf", "Zl", "Zp")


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
    if call.resolved:
        default_places = [place for place, _ in call.resolved["defaults"]]
    else:
        default_places = []
    fixed = [path for path, _ in call.fixed or ()]
    return [
        ShownInput(
            _text(name),
            _text(value),
            _description(fields.get(name, {})),
            is_default=[name] in default_places,
            is_fixed=[name] in fixed,
            fixed_parts=tuple(_text(".".join(path[1:])) for path in fixed if path[0] == name and path[1:]),
        )
        for name, value in resolving.on_record(call).items()
    ]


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
