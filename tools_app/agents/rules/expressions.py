"""The CEL expressions of rules: compiling one, and evaluating it so that no input can slip past it.

In CEL, `inputs.to == "eve@example.com"` is simply false if `to` is a list that holds that address. So before we run an
expression, we put `expect(...)` around each input that it compares with a value. That fails on any other type.

CEL also has two kinds of number, where JSON has one. A caller may send 50 or 50.0, so both must give one answer.
"""

import functools
import math
import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tools_app.agents.rules import tokens
from tools_app.agents.rules.seen import Seen
from tools_app.agents.rules.tokens import EACH, ITEM, Path, Reading
from tools_app.people.sign_on.claims import CLAIMS

MAX_CHARS = 2000
WRONG_TYPE = "A value has another type than the rule expects, or a list is too long to go through."

_TYPES: dict[str, tuple[type, ...]] = {"string": (str,), "number": (int, float), "boolean": (bool,)}


class BadExpression(ValueError):
    pass


class Unevaluable(Exception):
    """Its message holds no input's value. `detail` is what CEL says, and may hold one."""

    def __init__(self, problem: str, detail: str = "") -> None:
        super().__init__(problem)
        self.detail = detail


@dataclass(frozen=True)
class Expression:
    program: Any
    gives: str  # The name of its CEL type, such as "BOOL". It is "DYN" if that depends on the inputs.
    readings: tuple[Reading, ...]
    names: frozenset[str]  # Every name in it.
    claims: frozenset[str]  # Those of the user's values that it reads, and that may come from a sign-on provider.

    def evaluate(self, seen: Seen, *, trusted: Collection[str] = ()) -> Any:
        """Raises `Unevaluable`. A value that the user may have chosen is left out, unless it is among `trusted`."""
        if seen.unlisted:
            self._require_one_spelling(seen)
        values = seen.values(with_groups="groups" in self.names)
        chosen = [f"user.{kind}" for kind in sorted(self.claims) if kind not in trusted and seen.is_unverified(kind)]
        if chosen:
            values = {name: value for name, value in values.items() if name not in chosen}
        try:
            value = self.program.eval(data=values)
        except RuntimeError as error:  # Its loops have made more than 10,000 turns.
            raise Unevaluable(WRONG_TYPE, str(error)) from None
        if value.type() == _error_type():
            if chosen:
                raise Unevaluable(f"The sign-on provider has not verified {chosen[0]}.")
            raise Unevaluable(self._missing(seen) or WRONG_TYPE, value.value())
        return value.plain_value()

    def _require_one_spelling(self, seen: Seen) -> None:
        """Some servers ignore the case of names, and would take `Amount` for the `amount` that the rule has read."""
        for reading in self.readings:
            name = seen.spelt_otherwise(reading.path or ())
            if name:
                raise Unevaluable(f"The inputs spell {name[:100]!r} in another way.")

    def _missing(self, seen: Seen) -> str:
        guarded = {each.path for each in self.readings if each.function in ("has", "missing")}
        for reading in self.readings:
            if reading.path and reading.path not in guarded and _is_missing(seen.inputs, reading.path):
                return f"{tokens.written(reading.path)[:200]} is missing."
        return ""


@functools.lru_cache(maxsize=10_000)
def compiled(text: str) -> Expression:
    """Raises `BadExpression`, which names the place."""
    if len(text) > MAX_CHARS:
        raise BadExpression(f"An expression may have {MAX_CHARS:,} characters, and this has {len(text):,}.")
    gives = _compile(text).return_type().name()
    found = tokens.Tokens(text)
    readings = tuple(found.readings())
    names = frozenset(token.text for token in found.all if token.kind == "name")
    program = _compile(_with_fractions(_guarded(text, readings)))
    of_the_user = {found[index + 2].text for index in range(len(found.all)) if found.are(index, "user", ".")}
    return Expression(program, gives, readings, names, frozenset(of_the_user & CLAIMS.keys()))


def _compile(text: str) -> Any:
    try:
        return _environment().compile(text)
    except RuntimeError as error:
        said = re.sub(r"^[A-Z_]+: | \(in container ''\)| \[[A-Z_]+\]$", "", str(error).splitlines()[0])
        placed = re.sub(r"ERROR: <input>:(\d+):(\d+):", r"In the expression's line \1, column \2:", said)
        raise BadExpression(f"{placed.rstrip('.')}.") from None


def _guarded(text: str, readings: tuple[Reading, ...]) -> str:
    for reading in reversed(readings):
        read = text[reading.start : reading.end]
        if reading.function == "missing":
            read = _without_failing(read)
        elif reading.expected:
            read = f'expect({read}, "{reading.expected}")'
        text = text[: reading.start] + read + text[reading.end :]
    return text


def _with_fractions(text: str) -> str:
    """In CEL, 50 / 100 is 0. So what is divided is first multiplied by 1.0."""
    for token in reversed(tokens.Tokens(text).all):
        if token.text == "/":
            text = f"{text[: token.start]} * dyn(1.0) {text[token.start :]}"
    return text


def _without_failing(read: str) -> str:
    """`inputs.body.amount` as an expression that is null if `body` or `amount` is left out.

    It still fails if `body` is a list, whose items may each hold an amount.
    """
    found = tokens.Tokens(read)
    tests = []
    for index, token in enumerate(found.all):
        name = found[index + 1]
        if token.text == ".":
            key = tokens.quoted(tokens.text_in(name))
        elif token.text == "[" and name.kind == "string":
            key = name.text
        else:
            continue
        holder = f"dyn({read[: token.start]})"
        tests.append(f"{holder} == null || type({holder}) == map && !({key} in {holder})")
    return f"{' || '.join(tests) or 'false'} ? dyn(null) : {read}"


def _expect(value: Any, expected: str) -> Any:
    if expected.startswith(EACH):
        for item in value:
            _expect(item, expected.removeprefix(EACH))
    elif expected == "numeral":
        if not math.isfinite(float(value)):  # "NaN" is neither more nor less than any number.
            raise TypeError("Expected a finite number.")
    elif value is not None and type(value) not in _TYPES[expected]:
        raise TypeError(f"Expected a {expected}.")
    return value


def _is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == []


def _is_missing(value: Any, path: Path) -> bool:
    if value is None or not path:
        return value is None
    if path[0] == ITEM:
        return isinstance(value, list) and any(_is_missing(item, path[1:]) for item in value)
    return isinstance(value, dict) and _is_missing(value.get(path[0]), path[1:])


@functools.cache
def _error_type() -> Any:
    from cel_expr_python import cel

    return cel.Type.ERROR


@functools.cache
def _environment() -> Any:
    """The library is imported on first use, since it takes 5 MB that an installation without rules can spare."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    kind = cel.Type
    texts = ("agent", "origin", "tool.id", "tool.source", "user.username", "user.email", "user.external_id")
    variables = {
        **dict.fromkeys(texts, kind.STRING),
        "inputs": kind.Map(kind.STRING, kind.DYN),
        "user.groups": kind.List(kind.STRING),
        "tool.read_only": kind.BOOL,
        "now": kind.TIMESTAMP,
    }

    def function(name: str, does: Callable[..., Any], gives: Any, *takes: list[Any]) -> Any:
        overloads = [cel.Overload(f"{name} {number}", gives, each, impl=does) for number, each in enumerate(takes)]
        return cel.FunctionDecl(name, overloads)

    # By itself, CEL won't multiply one kind of number with the other.
    mixed = ([kind.INT, kind.DOUBLE], [kind.DOUBLE, kind.INT])
    arithmetic = {"_+_": operator.add, "_-_": operator.sub, "_*_": operator.mul, "_/_": operator.truediv}
    functions = [
        function("expect", _expect, kind.DYN, [kind.DYN, kind.STRING]),
        function("missing", _is_empty, kind.BOOL, [kind.DYN]),
        *(function(name, does, kind.DOUBLE, *mixed) for name, does in arithmetic.items()),
    ]
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), cel.CelExtension("exulu", functions)])
