"""The common conditions, which an administrator picks in the form: as CEL, as words, and read back from CEL.

    Pick(("body", "amount"), "more_than", (100,))     # inputs.body.amount > 100

Only the CEL is stored. An expression counts as picks if they would be written with the very same tokens.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tools_app.agents.rules import tokens
from tools_app.agents.rules.tokens import ITEM, Path, Tokens


class Comparison(NamedTuple):
    words: str
    cel: str  # In it, {x} stands for the input, {v} for one value, and {vs} for a list of them.
    kinds: tuple[str, ...]  # The kinds of input for which it is offered.


_ANY = ("text", "number", "boolean", "other")
_NAMES = ("text", "number")
COMPARISONS = {
    "more_than": Comparison("is more than", "{x} > {v}", ("number", "text")),
    "less_than": Comparison("is less than", "{x} < {v}", ("number", "text")),
    "one_of": Comparison("is one of", "{x} in [{vs}]", _NAMES),
    "none_of": Comparison("is none of", "!({x} in [{vs}])", _NAMES),
    "starts_with": Comparison("starts with", "{x}.startsWith({v})", ("text",)),
    "not_starts_with": Comparison("doesn't start with", "!{x}.startsWith({v})", ("text",)),
    "ends_with": Comparison("ends with", "{x}.endsWith({v})", ("text",)),
    "not_ends_with": Comparison("doesn't end with", "!{x}.endsWith({v})", ("text",)),
    "is_true": Comparison("is true", "{x}", ("boolean",)),
    "is_false": Comparison("is false", "!{x}", ("boolean",)),
    "not_own_id": Comparison("is not the user's id in their application", "string({x}) != user.external_id", _NAMES),
    "not_own_name": Comparison("is not the user's username", "{x} != user.username", ("text",)),
    "not_own_email": Comparison("is not the user's email address", "{x} != user.email", ("text",)),
    "missing": Comparison("is missing", "missing({x})", _ANY),
    "given": Comparison("is given", "!missing({x})", _ANY),
    "in_group": Comparison("is in the group", "{v} in user.groups", ("user",)),
    "not_in_group": Comparison("is not in the group", "!({v} in user.groups)", ("user",)),
}
APPLIES, SKIPS = "applies", "skips"


@dataclass(frozen=True)
class Pick:
    path: Path  # It is empty for the user. `ITEM` may stand in it once.
    comparison: str
    values: tuple[Any, ...] = ()
    every: bool = False  # It must hold for every item of the list, and not only for one.
    if_missing: str = ""  # Whether the rule `APPLIES` to a call without the input, or `SKIPS` it.
    as_number: bool = False  # The input is text that holds a number.
    any_case: bool = False

    @property
    def list_path(self) -> Path:
        """The path up to the list, or else the whole of it."""
        if ITEM in self.path:
            return self.path[: self.path.index(ITEM)]
        return self.path

    @property
    def item_path(self) -> Path:
        return self.path[len(self.list_path) + 1 :]

    def as_cel(self) -> str:
        outer = tokens.written(self.list_path)
        if ITEM in self.path:
            loop = "all" if self.every else "exists"
            cel = f"{outer}.{loop}(item, {self._compared(tokens.written(self.item_path, 'item'))})"
        else:
            cel = self._compared(outer)
        if self.if_missing == APPLIES:
            return f"(missing({outer}) || {cel})"
        if self.if_missing == SKIPS:
            return f"(!missing({outer}) && {cel})"
        return cel

    def _compared(self, read: str) -> str:
        if self.as_number:
            read = f"double({read})"
        if self.any_case:
            read = f"{read}.lowerAscii()"
        written = ", ".join(json.dumps(value, ensure_ascii=False) for value in self.values)
        return COMPARISONS[self.comparison].cel.format(x=read, v=written, vs=written)

    def in_words(self) -> str:
        subject = ".".join(self.list_path) or "the user"
        if ITEM in self.path:
            subject = f"{'every' if self.every else 'any'} item of {subject}"
        if self.item_path:
            subject = f"{'.'.join(self.item_path)} of {subject}"
        values = ", ".join(f"“{value}”" if isinstance(value, str) else f"{value:,}" for value in self.values)
        words = f"{subject} {COMPARISONS[self.comparison].words} {values}".strip()
        if self.if_missing == APPLIES:
            return f"{words} (or is missing)"
        return words


def as_cel(picks: Sequence[Pick]) -> str:
    return " && ".join(pick.as_cel() for pick in picks)


def read(expression: str) -> list[Pick] | None:
    """It is None if the expression is an expert's own."""
    picks = []
    for clause in _clauses(expression):
        pick = next((each for each in _candidates(clause) if _spelling(each.as_cel()) == _spelling(clause)), None)
        if pick is None:
            return None
        picks.append(pick)
    return picks


def _clauses(expression: str) -> list[str]:
    """The parts between each `&&` that is in no brackets."""
    clauses, start, depth = [], 0, 0
    for token in Tokens(expression).all:
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
        if token.text == "&&" and not depth:
            clauses.append(expression[start : token.start])
            start = token.end
    if expression.strip():
        clauses.append(expression[start:])
    return clauses


def _candidates(clause: str) -> Iterator[Pick]:
    found = Tokens(clause)
    readings = list(found.readings())
    path = max((each.path or () for each in readings), key=len, default=())
    in_a_path = {index for each in readings for index in range(each.start, each.end)}
    values = [_value(found, index) for index, token in enumerate(found.all) if _is_a_value(token, in_a_path)]
    if None in values or path.count(ITEM) > 1:
        return
    names = {token.text for token in found.all}
    if_missing = ""
    if found.are(0, "(", "missing"):
        if_missing = APPLIES
    elif found.are(0, "(", "!", "missing"):
        if_missing = SKIPS
    for name, comparison in COMPARISONS.items():
        if (comparison.kinds == ("user",)) == (not path):
            flags = {"every": "all" in names, "as_number": "double" in names, "any_case": "lowerAscii" in names}
            yield Pick(path, name, tuple(values), if_missing=if_missing, **flags)


def _is_a_value(token: tokens.Token, in_a_path: set[int]) -> bool:
    return token.kind in ("string", "number") and token.start not in in_a_path


def _value(found: Tokens, index: int) -> Any:
    token = found[index]
    if token.kind == "string":
        return tokens.text_in(token)
    sign = "-" if found.are(index - 1, "-") else ""
    try:
        return json.loads(sign + token.text)
    except ValueError:
        return None


def _spelling(expression: str) -> list[str]:
    """It takes no account of spaces, nor of which quotes a plain string has."""
    spelling = []
    for token in Tokens(expression).all:
        if token.text.startswith("'") and "\\" not in token.text:
            spelling.append(tokens.quoted(tokens.text_in(token)))
        else:
            spelling.append(token.text)
    return spelling
