"""Reads and validates environment variables. A blank variable counts as unset."""

import math
import os
import zoneinfo
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

T = TypeVar("T")


def read(name: str, parse: Callable[[str], T], default: T) -> T:
    """Parses the variable `name`. For a bad value, `parse` raises `ValueError` with what it expected."""
    raw = text(name)
    if not raw:
        return default
    try:
        return parse(raw)
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must be {error}, but it is {raw!r}.") from None


def present(**parsers: Callable[[str], object]) -> dict[str, object]:
    """Returns the parsed values of those variables that are set."""
    return {name: read(name, parse, None) for name, parse in parsers.items() if text(name)}


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def boolean(raw: str) -> bool:
    if raw.lower() in {"true", "1", "yes", "on"}:
        return True
    if raw.lower() in {"false", "0", "no", "off"}:
        return False
    raise ValueError("true or false")


def count(raw: str) -> int:
    if not raw.isdecimal():
        raise ValueError("a whole number")
    return int(raw)


def positive_count(raw: str) -> int:
    if not raw.isdecimal() or int(raw) == 0:
        raise ValueError("a whole number above 0")
    return int(raw)


def seconds(raw: str) -> float:
    try:
        value = float(raw)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ValueError("a number of seconds above 0")
    return value


def time_zone(raw: str) -> str:
    if raw not in zoneinfo.available_timezones():
        raise ValueError("the name of a time zone, such as Europe/Berlin")
    return raw


def names(raw: str) -> list[str]:
    return [part.strip() for part in raw.split(",") if part.strip()]


def origin(raw: str) -> str:
    wanted = ValueError("an origin with no path, such as https://tools.example.com")
    try:
        url = urlsplit(raw)
        port = url.port
    except ValueError:
        raise wanted from None
    has_extras = url.path.strip("/") or url.query or url.fragment or url.username
    if url.scheme not in {"http", "https"} or not url.hostname or port == 0 or has_extras:
        raise wanted
    return f"{url.scheme}://{url.netloc.lower()}"


def origins(raw: str) -> list[str]:
    return [name if name == "*" else origin(name) for name in names(raw)]
