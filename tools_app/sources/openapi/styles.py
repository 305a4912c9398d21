"""Writes a value as a parameter, in each of OpenAPI's styles. No value can reach beyond its own parameter."""

import re
from collections.abc import Callable, Iterator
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
    return "" if value is None else plain_json.dumps(value)


def inline(name: str, value: object, style: str, explode: bool, escape: Escape = for_url) -> str:
    """The value's part of a path, or a header's value."""
    if style == JSON:
        return escape(plain_json.dumps(value))
    words = _words(value, explode, escape)
    if style == "label":
        return "." + ("." if explode else ",").join(words)
    if style == "matrix":
        if explode and isinstance(value, dict):
            lead = ""
        else:
            lead = f"{escape(name)}="
        return "".join(f";{lead}{each}" for each in (words if explode else [",".join(words)]))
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
    if not (isinstance(value, dict | list) and value):
        yield name, None if isinstance(value, dict | list) else value
        return
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        if "]" in str(key):
            raise ToolError(f"A field of {name[:100]} can't have ']' in its name. Nothing was sent.")
        yield from with_brackets(f"{name}[{key}]", each)


def _words(value: object, explode: bool, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        return [f"{escape(key)}{'=' if explode else ','}{escape(as_text(each))}" for key, each in value.items()]
    return [escape(as_text(each)) for each in (value if isinstance(value, list) else [value])]


def _delimiter(style: str, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def _is_nested(value: object) -> bool:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(each, dict | list) for each in inside)
