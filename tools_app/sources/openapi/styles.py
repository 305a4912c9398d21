"""Writes a value as a parameter, in each of OpenAPI's styles. No value can reach beyond its own parameter."""

import decimal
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


def with_reserved(text: str) -> str:
    """For `allowReserved`. What would end a parameter or change its meaning, such as & and +, is still escaped."""
    return re.sub("%25(?=[0-9A-Fa-f]{2})", "%", quote(text, safe=":/?@!$'()*,="))


def with_slashes(text: str) -> str:
    return quote(text, safe="/")


def as_text(value: object) -> str:
    if isinstance(value, float):
        # Few servers read 5e-05, or take 7.0 for an id.
        return format(decimal.Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return plain_json.dumps(value)


def inline(name: str, value: object, style: str, explode: bool, escape: Escape = for_url) -> str:
    """The value's part of a path, or a header's value."""
    if style == JSON:
        return escape(plain_json.dumps(value))
    if style == "label" and explode:
        return "." + ".".join(_words(value, True, escape))
    if style == "label":
        return "." + _joined(name, value, style, False, escape)
    if style != "matrix":
        return _joined(name, value, style, explode, escape)
    if not explode:
        return f";{escape(name)}={_joined(name, value, style, False, escape)}"
    lead = f"{escape(name)}="
    if isinstance(value, dict):
        lead = ""
    return "".join(f";{lead}{each}" for each in _words(value, True, escape))


def pairs(name: str, value: Any, style: str, explode: bool, escape: Escape = for_url) -> Iterator[tuple[str, str]]:
    """Names and values for a query, a cookie or a form. The values are escaped, and the names are not."""
    if style == JSON:
        yield name, escape(plain_json.dumps(value))
    elif style == "deepObject":
        yield from ((key, escape(as_text(each))) for key, each in with_brackets(name, value))
    elif not explode:
        yield name, _joined(name, value, style, False, escape)
    elif isinstance(value, dict):
        for key, each in value.items():
            if each in ([], {}):
                raise cannot_be_empty(key)
            if each is not None:
                yield from _exploded(key, each, escape)
    else:
        yield from _exploded(name, value, escape)


def cannot_be_empty(name: str) -> ToolError:
    advice = "Leave it out only if you mean the request without it."
    return ToolError(f"This request can't carry an empty {name[:100]}. Nothing was sent. {advice}")


def _exploded(name: str, value: Any, escape: Escape) -> Iterator[tuple[str, str]]:
    """A list repeats its name. No style says how to write anything deeper, and most servers read brackets."""
    if isinstance(value, list) and not _is_nested(value):
        return ((name, escape(as_text(each))) for each in value)
    return pairs(name, value, "deepObject", True, escape)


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


def _joined(name: str, value: object, style: str, explode: bool, escape: Escape) -> str:
    words = _words(value, explode, escape)
    delimiter = ","
    if style in _DELIMITERS:
        delimiter = escape(_DELIMITERS[style])
    if isinstance(value, dict | list) and any(delimiter in each for each in words):
        sign = _DELIMITERS.get(style, ",")
        raise ToolError(f"An item of {name[:100]} can't hold {sign!r}, which separates them. Nothing was sent.")
    return delimiter.join(words)


def _words(value: object, explode: bool, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        fields = [(escape(key), escape(as_text(each))) for key, each in value.items() if each is not None]
        if explode:
            return list(map("=".join, fields))
        return [word for field in fields for word in field]
    if isinstance(value, list):
        return [escape(as_text(each)) for each in value]
    return [escape(as_text(value))]


def _is_nested(value: object) -> bool:
    return any(isinstance(each, dict | list) for each in values_inside(value))
