"""The short fields of a source's long JSON reply. A cursor often comes last, where a model would never see it."""

import itertools
import json
from typing import Any

from tools_app.definition import config, plain_json

LONG_CHARS = 10_000  # Chat shows a model less than other doors do, but more than this.
FIELD_CHARS = 1000
TOTAL_CHARS = 4000


def of(result: str | None) -> dict[str, Any]:
    if not result or len(result) <= min(LONG_CHARS, config.current().max_reply_chars):
        return {}
    if not result.lstrip().startswith("{"):
        return {}
    try:
        fields = json.loads(plain_json.within_limits(result), parse_float=_exact)
    except (ValueError, RecursionError):
        return {}

    short = {}
    room = TOTAL_CHARS
    # The last ones are those that are cut off.
    for name, value in itertools.islice(reversed(fields.items()), 50):
        size = len(plain_json.dumps([name, value]))
        if size <= min(FIELD_CHARS, room) and plain_json.is_plain({name: value}):
            short[name] = value
            room -= size
    return dict(reversed(short.items()))


def _exact(text: str) -> float | str:
    value = plain_json.parse_float(text)
    if isinstance(value, plain_json.Rounded):
        return text
    return value
