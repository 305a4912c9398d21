"""Writes a value as a parameter, in each of OpenAPI's styles. No value can reach beyond its own parameter."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from tools_app.definition import plain_json
from tools_app.definition.errors import ToolError

JSON = "json"  # This is our name for a parameter that has `content` in place of a style.
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def for_url(text: str) -> str:
    return quote(text, safe="")


def as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))  # A model may send 7.0 for an id.
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return plain_json.dumps(value)


def inline(name: str, value: object, style: str, explode: bool, escape: Escape = for_url) -> str:
    """The value's part of a path, or a header's value."""
    if style == JSON:
        return escape(plain_json.dumps(value))
    words = _words(value, explode, escape)
    if style in ("label", "matrix") and not explode:
        words = [",".join(words)]
    if style == "label":
        return "." + ".".join(words)
    if style == "matrix":
        if explode and isinstance(value, dict):
            lead = ""
        else:
            lead = f"{escape(name)}="
        return "".join(f";{lead}{each}" for each in words)
    return _delimiter(style, escape).join(words)


def pairs(name: str, value: Any, style: str, explode: bool, escape: Escape = for_url) -> Iterator[tuple[str, str]]:
    """Names and values for a query, a cookie or a form. The values are escaped, and the names are not."""
    if style == JSON:
        yield name, escape(plain_json.dumps(value))
    elif style == "deepObject" or (explode and _is_nested(value)):
        yield from ((key, escape(as_text(each))) for key, each in with_brackets(name, value))
    elif explode and isinstance(value, dict):
        yield from ((key, escape(as_text(each))) for key, each in value.items() if each is not None)
    elif explode and isinstance(value, list):
        yield from ((name, escape(as_text(each))) for each in value)
    else:
        yield name, _delimiter(style, escape).join(_words(value, False, escape))


def with_brackets(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Nested values as `items[0][price]`. An empty one is sent as empty text, which is how such APIs clear a field."""
    if not isinstance(value, dict | list):
        yield name, value
        return
    if not value:
        yield name, None
    for key, each in plain_json.members(value):
        if "]" in str(key):
            raise ToolError(f"A field of {name[:100]} can't have ']' in its name. Nothing was sent.")
        yield from with_brackets(f"{name}[{key}]", each)


def values_inside(value: object) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list):
        return value
    return ()


def _words(value: object, explode: bool, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        between = ","
        if explode:
            between = "="
        return [f"{escape(key)}{between}{escape(as_text(each))}" for key, each in value.items()]
    if isinstance(value, list):
        return [escape(as_text(each)) for each in value]
    return [escape(as_text(value))]


def _delimiter(style: str, escape: Escape) -> str:
    if style in _DELIMITERS:
        return escape(_DELIMITERS[style])
    return ","


def _is_nested(value: object) -> bool:
    return any(isinstance(each, dict | list) for each in values_inside(value))
