"""The audit export as text, in JSON Lines or CSV.

for piece in exporting.export(Selection(since=monday), "csv"):
    file.write(piece)
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from tools_app.audit import entries
from tools_app.audit.entries import Entry, Selection
from tools_app.models import AuditEvent

PIECE_CHARS = 100_000

# A spreadsheet takes a cell for a formula if it starts with one of these signs. One that isn't set to split by commas
# also starts a cell after a semicolon, a tab or a line break, whatever our quotes say.
_CELL_START = r"(?:\A|(?<=[;\t\r\n]))"
_PADDING = r'(?:[^\S\t\r\n]|")*+'
_SIGN = r"[-=+@\uff0d\uff1d\uff0b\uff20]"
_FORMULA = re.compile(rf"\A(?=[\t\r\n])|{_CELL_START}(?={_PADDING}{_SIGN})")


def export(selection: Selection, format: str, *, asked: dict[str, Any] | None = None) -> Iterator[str]:
    """Record the export at once, and give its text in pieces. `asked` holds the filters, as the person gave them."""
    AuditEvent.objects.create(
        kind=AuditEvent.Kind.EXPORT,
        username=selection.reader.get_username() if selection.reader else "",
        details={"format": format, "contents": selection.shows_contents, **(asked or {})},
    )
    return _pieces(selection, FORMATS[format])


def _pieces(selection: Selection, writer: Callable[[io.StringIO], Callable[[Entry], object]]) -> Iterator[str]:
    text = io.StringIO()
    write = writer(text)
    for entry in entries.of(selection):
        write({name: _plain(value) for name, value in entry.items()})
        if text.tell() > PIECE_CHARS:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    if isinstance(value, UUID):
        return str(value)
    return None if value == "" else value


def _json_lines(text: io.StringIO) -> Callable[[Entry], object]:
    # Escaping all but ASCII keeps Unicode's other line breaks from splitting an entry.
    return lambda entry: text.write(json.dumps(entry) + "\n")


def _csv(text: io.StringIO) -> Callable[[Entry], object]:
    rows = csv.writer(text)
    rows.writerow(entries.FIELDS)
    return lambda entry: rows.writerow(_cells(map(entry.get, entries.FIELDS)))


def _cells(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if value is None:
            yield ""
        else:
            yield _FORMULA.sub("'", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


FORMATS = {"jsonl": _json_lines, "csv": _csv}
