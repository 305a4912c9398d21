"""Reads server-sent events. httpx's reader would hold each in memory while it arrives, however large it is."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tools_app.definition.file import Spool

MAX_FIELD_BYTES = 4096


@dataclass
class Event:
    data: Spool = field(default_factory=Spool)  # White space is left at its ends, since JSON allows that.
    fields: dict[str, str] = field(default_factory=dict)  # The others: `event`, `id` and `retry`.

    @property
    def is_a_message(self) -> bool:
        return bool(self.data.start.strip()) and self.fields.get("event", "") in ("", "message")


def read(chunks: Iterable[bytes], max_bytes: int) -> Iterator[Event]:
    """An event whose data is over `max_bytes` is given unfinished, and is the last."""
    event = Event()
    line = b""  # The line so far, unless it is one of data.
    is_data = False
    for piece in _pieces(chunks):
        text = piece.rstrip(b"\r\n")
        if is_data:
            event.data.write(piece)
        else:
            line = (line + text).removeprefix(codecs.BOM_UTF8)
            is_data = line.startswith(b"data:")
            if is_data:
                event.data.write(line.removeprefix(b"data:") + piece[len(text) :])
            line = line[:MAX_FIELD_BYTES]
        if event.data.size > max_bytes:
            yield event
            return
        if len(text) == len(piece):
            continue  # The line goes on in the next chunk.

        name, _, value = line.decode(errors="replace").partition(":")
        if name in ("event", "id", "retry"):
            event.fields[name] = value.removeprefix(" ")
        if not line and (event.data.size or event.fields):
            yield event
            event = Event()
        line, is_data = b"", False


def _pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines with their ends, and parts of lines. A CRLF that is split between two chunks counts once."""
    follows_cr = False
    for chunk in filter(None, chunks):
        rest = chunk
        if follows_cr:
            rest = chunk.removeprefix(b"\n")
        follows_cr = chunk.endswith(b"\r")
        yield from rest.splitlines(keepends=True)
