"""The `result` of an agent's tool in a manifest."""

from typing import Any

from tools_app.agents import shaping
from tools_app.setup.manifest.reading import Entry


def read(entry: Entry) -> dict[str, Any]:
    """The mapping replaces the earlier one."""
    given = entry.fields(shaping.KEYS)
    readers = {"select": Entry.text, "hide": Entry.names, "redact": Entry.names, "max_chars": Entry.number}
    values = {key: readers[key](given[key]) for key in shaping.KEYS if key in given and not given[key].is_null}
    setting = {key: value for key, value in values.items() if value not in ("", [])}
    for key, problem in shaping.problems(setting).items():
        raise given.get(key, entry).error(problem)
    return setting
