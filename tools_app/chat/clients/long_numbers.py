"""JavaScript rounds integers beyond 2**53 as it parses them, so the chat stream carries those as strings."""

from typing import Any

MAX_SAFE_INTEGER = 2**53 - 1


def as_strings(value: Any) -> Any:
    """A copy of a JSON value that a browser can show, and send back, with no digit changed."""
    if isinstance(value, dict):
        return {name: as_strings(each) for name, each in value.items()}
    if isinstance(value, list):
        return [as_strings(each) for each in value]
    if isinstance(value, int | float) and abs(value) > MAX_SAFE_INTEGER:
        return str(value)
    return value
