"""JSON that is read, changed and written again, while each number keeps the digits that it came with."""

import json
import math
from typing import Any

from tools_app.definition import plain_json

MAX_CONTAINERS = 1_000_000  # Once it is parsed, `{}` takes 30 times its size.
MAX_NESTING = 4  # Of JSON in a text in JSON.
MAX_PARTS = 2**25  # Of the text that is written. Each value is two.


class Withheld(Exception):
    """What the tool gave can't be shaped. The message ends a sentence about it, and quotes none of it."""


class NotJson(Withheld):
    pass


class Document:
    def __init__(self, text: str, nesting: int = 0) -> None:
        """Raises `Withheld`."""
        if len(text) > MAX_CONTAINERS and text.count("{") + text.count("[") > MAX_CONTAINERS:
            raise Withheld(f"holds more than {MAX_CONTAINERS:,} objects and lists")
        # JMESPath's functions take no subclass of float, so the digits are kept beside the floats, by identity.
        self._written: dict[int, tuple[float, str]] = {}
        self._nesting = nesting
        self._removed = 0
        try:
            self.value = json.loads(text.removeprefix("\ufeff"), parse_float=self._float)
        except ValueError:
            raise NotJson("is not JSON") from None
        except RecursionError:
            raise Withheld("is nested too deeply") from None

    def _float(self, text: str) -> float:
        number = float(text)
        self._written[id(number)] = (number, text)
        return number

    def hide(self, names: frozenset[str]) -> bool:
        """Remove the fields with these casefolded names, and say if any has gone. `a.b` is any `b` inside an `a`."""
        if names:
            self.value = self._without(self.value, names, [name for name in names if "." in name])
        return bool(self._removed)

    def _without(self, value: Any, names: frozenset[str], paths: list[str]) -> Any:
        kind = type(value)
        if kind is list:
            return [self._without(each, names, paths) for each in value]
        if kind is str and "{" in value and value.lstrip().startswith(("{", "[")):
            return self._text_without(value, names)
        if kind is not dict:
            return value
        kept = {}
        for key, each in value.items():
            name = key.casefold()
            if name in names:
                self._removed += 1
            elif paths:
                inner = {path.removeprefix(f"{name}.") for path in paths}
                kept[key] = self._without(each, names | inner, list({*paths, *inner}))
            else:
                kept[key] = self._without(each, names, paths)
        return kept

    def _text_without(self, text: str, names: frozenset[str]) -> str:
        """Many APIs put JSON into a string."""
        try:
            inner = Document(text, self._nesting + 1)
        except NotJson:
            return text
        if self._nesting >= MAX_NESTING:
            raise Withheld("is nested too deeply")
        if not inner.hide(names):
            return text
        self._removed += 1
        return inner.text()

    def text(self) -> str:
        parts: list[str] = []
        self._write(self.value, parts)
        return plain_json.storable("".join(parts))

    def _write(self, value: Any, parts: list[str]) -> None:
        kind = type(value)
        if len(parts) > MAX_PARTS:  # An expression can repeat a value any number of times.
            raise Withheld("grows too large")
        if kind is dict and value:
            before = "{"
            for key, each in value.items():
                parts.append(f"{before}{plain_json.dumps(key)}:")
                self._write(each, parts)
                before = ","
            parts.append("}")
        elif kind is list and value:
            before = "["
            for each in value:
                parts.append(before)
                self._write(each, parts)
                before = ","
            parts.append("]")
        elif kind is str:
            parts.append(plain_json.dumps(value))
        else:
            parts.append(self._plain(value))

    def _plain(self, value: Any) -> str:
        """A number, a boolean, null, or an empty object or list."""
        if id(value) in self._written:
            return self._written[id(value)][1]
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            return "null"
        if not isinstance(value, int | float | dict | list):
            raise Withheld("doesn't fit the expression that selects from it")
        return repr(value).lower()
