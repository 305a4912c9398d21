"""Plain JSON, which every database and client reads alike: no NUL, no lone surrogate, only finite numbers."""

import decimal
import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from tools_app.definition import config
from tools_app.definition.errors import FieldError

MAX_DEPTH = 64
TOO_DEEP = f"Nested more than {MAX_DEPTH} levels deep."
NOT_FINITE = "Must be a finite number, below 1e308."
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

# JSON costs by the value and not by the byte: 4 MiB of empty objects take 100 MB to parse, and far more to validate.
# Both limits grow in step with EXULU_MAX_BODY_BYTES, if that is above its default.
MAX_VALUES = 250_000
MAX_CONTAINERS = 50_000
_DEFAULT_BODY_BYTES = 4 * 2**20

_STRING = re.compile(r'"[^"]*"')
_LARGEST = sys.float_info.max

Path = tuple[str | int, ...]
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class TooManyValues(ValueError):
    pass


class Rounded(float):
    """A number that was written with more digits than a float holds."""

    __slots__ = ()


class Allowance:
    """How many values may still be parsed. Texts that come in one request share one."""

    def __init__(self) -> None:
        self._values = self._containers = 0

    def loads(self, text: str) -> Any:
        self.spend(text)
        return _decoded(text)

    def spend(self, text: str) -> None:
        """Count the values in JSON text without parsing it. Raises `TooManyValues`."""
        scale = max(1, config.current().max_body_bytes / _DEFAULT_BODY_BYTES)
        max_values, max_containers = int(MAX_VALUES * scale), int(MAX_CONTAINERS * scale)
        bare = text.replace("\\\\", "").replace('\\"', "")
        if '"' in bare:
            bare = _STRING.sub("s", bare, count=2 * max_values)  # With more strings than that, it is too large anyway.
        containers = bare.count("[") + bare.count("{")
        self._containers += containers
        self._values += 1 + bare.count(",") + containers - bare.count("[]") - bare.count("{}")
        if self._values > max_values or self._containers > max_containers:
            start = bare[:10_000]
            if start.count("[") + start.count("{") - start.count("]") - start.count("}") > MAX_DEPTH:
                raise ValueError(TOO_DEEP)
            limits = f"{max_values:,} values, or more than {max_containers:,} objects and lists"
            raise TooManyValues(f"It holds more than {limits}. Send less at a time.")


def loads(text: str | bytes) -> Any:
    """Parse JSON. Raises ValueError, with a message for the sender."""
    return _decoded(within_limits(text))


def within_limits(text: str | bytes) -> str:
    """The JSON as text. Raises `TooManyValues`, or another ValueError if the bytes aren't UTF-8."""
    if not isinstance(text, str):
        text = text.decode("utf-8-sig")
    if len(text) > MAX_CONTAINERS:
        Allowance().spend(text)
    return text


def _decoded(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def parse_float(text: str) -> float:
    value = float(text)
    if len(text) <= sys.float_info.dig and abs(value) >= sys.float_info.min:
        return value
    kept = repr(value)
    if kept == text:
        return value
    try:
        if decimal.Decimal(text) == decimal.Decimal(kept):
            return value
        return Rounded(value)
    except decimal.InvalidOperation:
        return Rounded(value)


_DECODER = json.JSONDecoder(parse_float=parse_float)


def dumps(value: object) -> str:
    return _COMPACT.encode(value)


def dumps_line(value: object) -> str:
    """JSON in ASCII, for streams. Some clients take characters such as U+2028 for the end of a line."""
    return json.dumps(value, separators=(",", ":"))


def storable(text: str) -> str:
    """The text, with U+FFFD for each NUL and lone surrogate."""
    return UNSTORABLE.sub("\ufffd", text)


def error_at(path: Path, message: str) -> FieldError:
    return {"field": storable(".".join(str(step)[:100] for step in path)) or "inputs", "message": storable(message)}


def members(container: dict[Any, Any] | list[Any]) -> Iterable[tuple[Any, Any]]:
    """An object's names with their values, or a list's positions with their items."""
    if isinstance(container, dict):
        return container.items()
    return enumerate(container)


def faults(value: object, path: Path = ()) -> Iterator[FieldError]:
    """Each place where `value` is not plain JSON."""
    if isinstance(value, str):
        if UNSTORABLE.search(value):
            yield error_at(path, "Text can't hold a NUL character or a lone surrogate.")
    elif isinstance(value, int | float):
        if not -_LARGEST <= value <= _LARGEST:
            yield error_at(path, NOT_FINITE)
    elif isinstance(value, dict | list):
        if len(path) >= MAX_DEPTH:
            yield error_at(path[:1], TOO_DEEP)
            return
        has_bad_name = isinstance(value, dict) and not _are_names(value)
        for key, item in members(value):
            if has_bad_name and not _are_names([key]):
                yield error_at((*path, key), "A name must be text with no NUL character or lone surrogate.")
            # Most values are plain, and this spares each of them a call.
            if type(item) is str:
                if not UNSTORABLE.search(item):
                    continue
            elif item is None or (isinstance(item, (int, float)) and -_LARGEST <= item <= _LARGEST):
                continue
            yield from faults(item, (*path, key))
    elif value is not None:
        yield error_at(path, f"A {type(value).__name__} is not JSON.")


def _are_names(keys: Iterable[Any]) -> bool:
    try:
        return not UNSTORABLE.search("".join(keys))
    except TypeError:
        return False


def is_plain(value: object) -> bool:
    return next(faults(value), None) is None
