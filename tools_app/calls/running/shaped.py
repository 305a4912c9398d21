"""Applies the setting `result` to one value of a tool, before any part of it is stored."""

import dataclasses
import json
import uuid
from collections.abc import Callable
from typing import Any

from w3lib.encoding import read_bom

from tools_app.agents.shaping import LEFT_OUT, Shaping, redacting
from tools_app.agents.shaping.document import Withheld
from tools_app.calls.files import MAX_FILES
from tools_app.calls.running import values
from tools_app.calls.running.values import Value
from tools_app.definition import config, file_names, plain_json
from tools_app.definition.errors import Refusal, TooLarge
from tools_app.definition.file import File

SAMPLE_BYTES = 1000

Described = dict[str, Any]
Keep = Callable[[File, Callable[[File], File]], Described]  # Stores a file as the function has shaped it.


class HeldFiles:
    """The files of one value. Each has a provisional id, and is stored only if shaping has left its field."""

    def __init__(self) -> None:
        self._described: dict[File, Described] = {}

    def hold(self, file: File) -> Described:
        if len(self._described) > MAX_FILES:
            raise TooLarge(f"A call may give {MAX_FILES:,} files at most.")
        described = {"id": str(uuid.uuid4()), "name": file.name, "media_type": file.media_type, "size": file.size}
        return self._described.setdefault(file, described)

    def all(self) -> list[tuple[File, Described]]:
        return list(self._described.items())


def of(value: Value, shaping: Shaping, held: HeldFiles, keep: Keep) -> Value:
    """A value that can't be shaped may be only progress, so it fails nothing yet. It says why it is `withheld`."""
    try:
        shaped = _with_files(value, _without_files(value, shaping), shaping, held, keep)
    except Withheld as why:
        return Value(LEFT_OUT, withheld=str(why))
    except Refusal as refusal:
        raise values.not_kept(refusal) from refusal
    values.require_within_limits(shaped.result, shaped.job, shaped.items)
    return shaped


def _without_files(value: Value, shaping: Shaping) -> Value:
    result, items = value.result, value.items
    if shaping.select:  # It says all that may be kept. Items count only if they are all that a model would get.
        if items is not None and not result:
            result = plain_json.dumps(items)
        items = None
    if items:
        items = [{"id": f"{redacting.MARK}id]", **each} for each in json.loads(shaping.result(plain_json.dumps(items)))]
    return Value(result and shaping.result(result), value.job and shaping.redacted(value.job), items)


def _with_files(before: Value, after: Value, shaping: Shaping, held: HeldFiles, keep: Keep) -> Value:
    if not held.all():
        return after
    written = f"{before.result} {plain_json.dumps(before.items)}"
    result, items = after.result, plain_json.dumps(after.items)
    files: dict[str, Described] = {}
    for file, provisional in held.all():
        key = provisional["id"]
        if key not in written:
            stored = keep(file, _Content(shaping, is_the_result=not (before.result or before.items)))
        elif key in (result or "") or key in items:
            stored = keep(file, _Content(dataclasses.replace(shaping, select="")))  # `select` has chosen the file.
            result = result and _as_stored(result, provisional, stored)
            items = _as_stored(items, provisional, stored)
        else:
            continue
        files[stored["id"]] = stored
    return Value(result, after.job, json.loads(items), list(files.values()))


def _as_stored(text: str, provisional: Described, stored: Described) -> str:
    whole = text.replace(plain_json.dumps(provisional), plain_json.dumps(stored))
    return whole.replace(provisional["id"], stored["id"])


@dataclasses.dataclass(frozen=True)
class _Content:
    """Gives a shaped copy of a file, or the file itself if nothing changes. Raises `Withheld`."""

    shaping: Shaping
    is_the_result: bool = False

    def __call__(self, file: File) -> File:
        name, codec = self._name(file.name), _codec_of(file)
        if codec is None and self.is_the_result and self.shaping.needs_json:
            raise Withheld("is not JSON")
        if codec and (self.shaping.needs_json or self.shaping.redact):
            changed = self._changed(file, codec)
            if changed is not None:
                return File(changed, name, file.media_type)
        if name != file.name:
            return File(file, name, file.media_type)
        return file

    def _name(self, name: str) -> str:
        """The ending of `ada@example.com.csv` is no part of the address."""
        stem, dot, ending = f"/{name}".rpartition(".")  # With the slash, a bare number isn't taken for JSON.
        return self.shaping.redacted(self.shaping.redacted(stem) + dot + ending).removeprefix("/")

    def _changed(self, file: File, codec: str) -> bytes | None:
        limit = config.current().max_result_bytes
        if file.size > limit:
            raise Withheld(f"has a text file of more than {limit:,} bytes")
        try:
            # Bytes that aren't UTF-8 pass through as they are, so a file in Latin-1 stays one.
            text = file.read().decode(codec, "surrogateescape")
            shaped = self.shaping.result(text)
            if shaped == text:
                return None
            return shaped.encode(codec, "surrogateescape")
        except UnicodeError:
            raise Withheld("has a text file that can't be read") from None
        except Withheld as why:
            raise Withheld(f"has a text file that {why}") from None


def _codec_of(file: File) -> str | None:
    """None if it isn't text. Text often comes with a type that doesn't say so."""
    with file.open() as content:
        start = content.read(SAMPLE_BYTES)
    marked, _ = read_bom(start)
    if file_names.is_text(file.media_type):
        return marked or _unmarked(start)
    if marked and file.media_type == file_names.UNKNOWN:
        return marked
    sample = start.decode(errors="replace")[:-1]  # Its last character may be cut in two.
    if "\0" in sample or "\ufffd" in sample or file_names.type_by_start(start) != file_names.UNKNOWN:
        return None
    return "utf-8"


def _unmarked(start: bytes) -> str:
    if start[1:2] == b"\0":
        return "utf-16-le"
    if start[:1] == b"\0":
        return "utf-16-be"
    return "utf-8"
