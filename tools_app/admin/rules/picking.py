"""The conditions that are picked in a rule's form: which inputs are offered, and the rows that the browser sends."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pydantic
from django.core.exceptions import ValidationError

from tools_app.agents.rules import picks, slips, tokens
from tools_app.agents.rules.picks import COMPARISONS, Pick
from tools_app.agents.rules.tokens import ITEM, Path
from tools_app.definition import plain_json
from tools_app.definition.inputs.shape import Shape
from tools_app.definition.tool import ExuluTool
from tools_app.setup.manifest.reading import NUMBER

MAX_TOOLS = 50
MAX_INPUTS = 300
MAX_DEPTH = 4
# These ignore the case of free text. Otherwise `EVE@EXAMPLE.COM` would get past a rule about `eve@example.com`.
_ANY_CASE = ("one_of", "starts_with", "ends_with")
_LOWER_CASE = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


@dataclass(frozen=True)
class Input:
    path: Path
    kind: str  # text, number, boolean or other
    is_optional: bool
    choices: list[Any]

    def as_json(self) -> dict[str, Any]:
        label = ".".join(self.path).replace(f".{ITEM}.", ", in each item: ").replace(f".{ITEM}", ", its items")
        return {**asdict(self), "label": label, "cel": tokens.written(self.path), "in_list": ITEM in self.path}


class Row(pydantic.BaseModel):
    """One condition, as it stands in the browser."""

    path: list[str]  # It is empty for the user.
    comparison: str
    value: str = ""
    every: bool = False
    if_missing: str = picks.APPLIES


def inputs_of(tools: Iterable[ExuluTool]) -> dict[Path, Input]:
    found: dict[Path, Input] = {}
    for tool in tools:
        for each in _inside(tool._parser.shape, (), is_optional=False):
            found.setdefault(each.path, each)
            if len(found) == MAX_INPUTS:
                return found
    return found


def _inside(shape: Shape, path: Path, *, is_optional: bool) -> Iterator[Input]:
    if path:
        yield Input(path, _kind(shape), is_optional, sorted(shape.choices - {None}, key=str)[:50])
    if len(path) >= MAX_DEPTH:
        return
    item = shape.item(0)
    if item and path and shape.types <= {"array", "null"} and ITEM not in path:
        yield from _inside(item, (*path, ITEM), is_optional=is_optional)
    for name in dict.fromkeys(name for each in shape.objects for name in each.fields):
        field = shape.field(name)
        assert field
        # A tool in code has its defaults filled in, so only a null is missing there.
        may_be_left_out = shape.is_foreign and not all(name in each.required for each in shape.objects)
        may_be_missing = ITEM not in path and (may_be_left_out or "null" in field.types)
        yield from _inside(field, (*path, name), is_optional=is_optional or may_be_missing)


def _kind(shape: Shape) -> str:
    types = shape.types - {"null"}
    if shape.takes_decimals or types <= {"integer", "number"}:
        return "number"
    if types == {"boolean"}:
        return "boolean"
    if "string" in types:
        return "text"
    return "other"


def condition(sent: str, inputs: Mapping[Path, Input]) -> str:
    """The CEL for the browser's rows. Raises `ValidationError`."""
    try:
        rows = pydantic.TypeAdapter(list[Row]).validate_json(sent)
    except pydantic.ValidationError:
        raise ValidationError("The picked conditions could not be read. Reload the page.") from None
    return picks.as_cel([_pick(row, inputs) for row in rows])


def rows_for(when: str, inputs: Mapping[Path, Input]) -> list[dict[str, Any]] | None:
    """It is None unless the rows can say all that the expression does."""
    picked = picks.read(when)
    if picked is None or not all(_fits_a_row(pick, inputs) for pick in picked):
        return None
    return [_row(pick).model_dump() for pick in picked]


def _row(pick: Pick) -> Row:
    return Row(
        path=list(pick.path),
        comparison=pick.comparison,
        value=", ".join(map(str, pick.values)),
        every=pick.every,
        if_missing=pick.if_missing or picks.APPLIES,
    )


def _fits_a_row(pick: Pick, inputs: Mapping[Path, Input]) -> bool:
    """Whether its row, once it is sent back, compares with the same values. It may come to ignore their case."""
    try:
        again = _pick(_row(pick), inputs)
    except ValidationError:
        return False
    if again.any_case and not pick.any_case:
        lowered = tuple(str(value).translate(_LOWER_CASE) for value in pick.values)
        pick = replace(pick, any_case=True, values=lowered)
    return (again.values, again.as_number, again.any_case) == (pick.values, pick.as_number, pick.any_case)


def _pick(row: Row, inputs: Mapping[Path, Input]) -> Pick:
    path = tuple(row.path)
    chosen = inputs.get(path, Input((), "user", False, []))
    if chosen.path != path:
        raise ValidationError(f"None of the tools has the input {'.'.join(path)}. Pick another.")
    if row.comparison not in COMPARISONS or chosen.kind not in COMPARISONS[row.comparison].kinds:
        raise ValidationError("Pick a comparison.")
    as_number = chosen.kind == "text" and row.comparison in ("more_than", "less_than")
    any_case = chosen.kind == "text" and row.comparison in _ANY_CASE and not chosen.choices
    values: list[Any] = _typed(row)
    if as_number:
        values = [float(number(text)) for text in values]
    elif chosen.kind == "number":
        if _takes_several(row.comparison) and re.search(r"[0-9],[0-9]", row.value):
            raise ValidationError(f"Put a space after a comma between two numbers. {slips.HOW_TO_WRITE_A_NUMBER}")
        values = [number(text) for text in values]
    elif any_case:
        values = [text.translate(_LOWER_CASE) for text in values]
    if_missing = ""
    if chosen.is_optional and (ITEM in path or row.comparison not in ("missing", "given")):
        if_missing = picks.SKIPS if row.if_missing == picks.SKIPS else picks.APPLIES
    return Pick(path, row.comparison, tuple(values), row.every, if_missing, as_number, any_case)


def _takes_several(comparison: str) -> bool:
    return "{vs}" in COMPARISONS[comparison].cel


def _typed(row: Row) -> list[str]:
    comparison = COMPARISONS[row.comparison]
    if "{v" not in comparison.cel:
        return []
    texts = [row.value]
    if _takes_several(row.comparison):
        texts = row.value.split(",")
    values = [text.strip() for text in texts if text.strip()]
    if not (values and plain_json.is_plain(values)):
        raise ValidationError(f"Give a value after “{comparison.words}”.")
    if row.path:
        for value in values:
            _refuse_a_slip(row.comparison, value)
    return values


def _refuse_a_slip(comparison: str, value: str) -> None:
    """These would be compared letter for letter, so the rule would miss the calls that it was meant for."""
    words = COMPARISONS[comparison].words
    is_about_an_end = comparison.endswith("_with")
    if re.fullmatch(r"""["'“„].*["'”“]""", value):
        advice = "Leave out the quotes."
    elif _takes_several(comparison) and ";" in value:
        advice = "Put commas between the values."
    elif is_about_an_end and value.strip("*") != value:
        advice = f"Leave out the *, since “{words}” needs none."
    elif is_about_an_end and re.search(r"[,;].", value):
        advice = f"“{words.capitalize()}” takes one value."
    else:
        return
    raise ValidationError(f"{advice} If you mean this very text, write the condition as an expression.")


def number(text: str) -> Any:
    if not (NUMBER.fullmatch(text) and plain_json.is_plain(json.loads(text))):
        raise ValidationError(f"“{text[:50]}” is not a number as we write them. Write 1250.50, with no unit or comma.")
    slip = slips.in_a_number(text)
    if slip:
        raise ValidationError(slip)
    return json.loads(text)
