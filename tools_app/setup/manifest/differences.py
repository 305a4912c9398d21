"""What applying a manifest has changed, as lines that show no secret."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

from tools_app.definition import plain_json


class Secret(str):
    """A ciphertext, which changes when the secret does."""


class Value(str):
    """A fixed input as JSON. It is compared whole, since even null and an empty list mean something there."""


def deletions(old: dict[str, Any], paths: list[tuple[str, ...]]) -> list[str]:
    """One line for each thing that was deleted. Each is taken out of `old`, so that its settings get no lines."""
    for *above, name in paths:
        functools.reduce(operator.getitem, above, old).pop(name, None)
    return [f"- {'.'.join(path)}" for path in paths]


def between(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(new, dict) and old is None:
        yield from list(_values_in(new, path)) or [f"+ {path}"]
    elif isinstance(new, dict) and isinstance(old, dict):
        for name in dict.fromkeys([*new, *old]):
            yield from between(old.get(name), new.get(name), f"{path}.{name}".lstrip("."))
    elif old is None and new in ("", []):
        return
    elif old is None and new is not None:
        yield f"+ {path}: {_shown(new)}"
    elif isinstance(old, dict) and new is None and old:
        yield from between(old, {}, path)
    elif new is None and old is not None:
        yield f"- {path}: {_shown(old)}"
    elif plain_json.dumps(old) != plain_json.dumps(new):
        yield f"~ {path}: {_shown(new if isinstance(new, Secret) else old)} -> {_shown(new)}"


def _values_in(new: dict[str, Any], path: str) -> Iterator[str]:
    """The lines for something new. Whatever is empty in it gets none."""
    for name, value in new.items():
        if isinstance(value, dict):
            yield from _values_in(value, f"{path}.{name}")
        else:
            yield from between(None, value, f"{path}.{name}")


def _shown(value: object) -> str:
    if isinstance(value, Value):
        return value
    if isinstance(value, Secret):
        return "(secret)"
    return plain_json.dumps(value)
