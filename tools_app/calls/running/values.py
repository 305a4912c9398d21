"""What a tool yields or returns, as it is stored: JSON, masked and bounded."""

import enum
import io
import math
import os
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence, Set
from dataclasses import dataclass
from typing import IO, Any, cast

import pydantic_core
from django.db.models import QuerySet
from django.utils.functional import LazyObject, Promise

from tools_app.definition import config, file, plain_json
from tools_app.definition.errors import Refusal, TooLarge
from tools_app.definition.file import File
from tools_app.definition.results import Item, ToolResult
from tools_app.files import store

MAX_REPLY_ITEMS_BYTES = 2**20  # The rest is kept for the route that gives the whole result.
MAX_EVENT_ITEMS_BYTES = 2**18
MAX_JOB_CHARS = 10_000
MAX_DEPTH = 255

Mask = Callable[[str], str]

_BINARY = (bytes, bytearray, memoryview)


class ResultTooLarge(Exception):
    pass


class ResultUnwritable(Exception):
    """The tool gave a value that can't be written as JSON. The cause says why."""


@dataclass(frozen=True)
class Value:
    result: str | None = None
    job: str | None = None
    items: list[dict[str, Any]] | None = None
    files: Sequence[dict[str, Any]] = ()
    withheld: str = ""  # Why it could not be shaped. As a result, it fails the call.

    def as_tool_result(self) -> ToolResult:
        return ToolResult(self.result, self.job, as_items(self.items), list(map(store.as_file, self.files)) or None)

    def as_event(self) -> dict[str, Any]:
        result, truncated = _start_of(self.result)
        items, items_truncated = _first_of(self.items, MAX_EVENT_ITEMS_BYTES)
        event: dict[str, Any] = {"result": result, "job": self.job, "items": items}
        if truncated:
            event["truncated"] = True
        if items_truncated:
            event["items_truncated"] = True
        if self.files:
            event["files"] = [store.as_json(each) for each in self.files]
        return event

    def as_fields(self) -> dict[str, Any]:
        result, truncated = _start_of(self.result)
        items, items_truncated = _first_of(self.items, MAX_REPLY_ITEMS_BYTES)
        fields: dict[str, Any] = {"result": result, "job": self.job or "", "items": items}
        if truncated:
            fields.update(truncated=True, whole_result=self.result)
        if items_truncated:
            fields.update(items_truncated=True, whole_items=self.items)
        return fields


def _start_of(result: str | None) -> tuple[str | None, bool]:
    limit = config.current().max_reply_chars
    if result and len(result) > limit:
        return result[:limit], True
    return result, False


def _first_of(items: list[dict[str, Any]] | None, max_bytes: int) -> tuple[list[dict[str, Any]] | None, bool]:
    """As many whole items as fit, and whether any were left out."""
    size = 0
    for count, item in enumerate(items or ()):
        size += len(plain_json.dumps(item).encode())
        if items and size > max_bytes:
            return items[:count], True
    return items, False


def as_items(stored: list[dict[str, Any]] | None) -> list[Item] | None:
    if stored is None:
        return None
    return [Item(**item) for item in stored]


def value_of(
    given: object, mask: Mask, keep: Callable[[File], dict[str, Any]], *, passing: tuple[type[Exception], ...]
) -> Value:
    """Convert what the tool gave. `keep` stores each file in it. Raises `ResultTooLarge` or `ResultUnwritable`.

    Writing a value can run the tool's code, as a lazy iterator does. Errors of the kinds in `passing` stay as they are.
    """
    files: dict[str, dict[str, Any]] = {}
    refusals: list[Refusal] = []  # They are noted here, because pydantic wraps what a serializer raises.

    def write(each: File) -> dict[str, Any]:
        try:
            described = keep(each)
        except Refusal as refusal:
            refusals.append(refusal)
            raise
        return files.setdefault(described["id"], described)

    try:
        with file.written_by(write):
            return Value(*_parts_of(given, mask), files=list(files.values()))
    except Exception as error:
        if refusals:
            raise not_kept(refusals[0]) from error
        if isinstance(error, (ResultTooLarge, *passing)):
            raise
        raise ResultUnwritable("The tool ran, but its result could not be written as JSON.") from error


def not_kept(refusal: Refusal) -> Exception:
    message = f"The tool ran, but a file that it gave was not kept. {refusal.detail}"
    if isinstance(refusal, TooLarge):
        return ResultTooLarge(message)
    return ResultUnwritable(message)


def _parts_of(given: object, mask: Mask) -> tuple[str | None, str | None, list[dict[str, Any]] | None]:
    if isinstance(given, ToolResult):
        parts = given
    else:
        parts = ToolResult(given)  # type: ignore[arg-type]
    result = job = items = None
    only_file = _as_file(parts.result)
    if only_file:
        file.as_json(only_file)  # Writing a file is what stores it.
    elif parts.result is not None:
        result = mask(_text(parts.result))
    for each in _files_of(parts):
        file.as_json(each)
    if parts.job is not None:
        job = mask(plain_json.storable(str(parts.job)))
    if parts.items is not None:
        items = _masked(_Writer().plain(map(_as_record, parts.items)), mask)
    require_within_limits(result, job, items)
    return result, job, items


def require_within_limits(result: str | None, job: str | None, items: list[dict[str, Any]] | None) -> None:
    size = sum(len(text.encode()) for text in (result, job, items and plain_json.dumps(items)) if text)
    limit = config.current().max_result_bytes
    if size > limit:
        raise ResultTooLarge(f"The tool ran, but its result of {size:,} bytes is over the limit of {limit:,}.")
    if job and len(job) > MAX_JOB_CHARS:
        raise ResultTooLarge(f"The tool ran, but its job id is over the limit of {MAX_JOB_CHARS:,} characters.")


def _files_of(parts: ToolResult) -> Iterator[File]:
    given: Any = parts.files or ()
    if isinstance(parts.files, (os.PathLike, *_BINARY)) or hasattr(parts.files, "read"):
        given = [parts.files]  # A loop over a stream would give a file for each line.
    for each in given:
        if isinstance(each, File):
            yield each
        else:
            yield File(each)


def _as_record(item: Any) -> dict[str, Any]:
    if not isinstance(item, Item):
        item = Item(**dict(item))
    return {"id": item.id, **dict(item)}


def _as_file(value: object) -> File | None:
    """The value, if it is a file. A stream becomes one, and so do bytes that aren't UTF-8."""
    if isinstance(value, io.IOBase):
        return File(cast(IO[Any], value))
    if isinstance(value, _BINARY):
        try:
            str(value, "utf-8")
        except UnicodeDecodeError:
            return File(value)
    if isinstance(value, File):
        return value
    return None


def _text(value: object) -> str:
    if _is_lazy_text(value):
        value = str(value)
    if isinstance(value, str):
        return plain_json.storable(value)
    return plain_json.dumps(_Writer().plain(value))


class _Writer:
    """Turns one value into plain JSON. It counts as it goes, so that an endless iterator comes to an end."""

    def __init__(self) -> None:
        self._limit = config.current().max_result_bytes
        self._least_bytes = 0

    def plain(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is str:
            self._least_bytes += len(value) + 2
        else:
            self._least_bytes += 1
        if self._least_bytes > self._limit:
            raise ResultTooLarge(f"The tool ran, but its result is over the limit of {self._limit:,} bytes.")
        if kind is str:
            return plain_json.storable(value)
        if isinstance(value, str) and not isinstance(value, enum.Enum):
            return plain_json.storable(str(value))
        if value is None or kind is int or kind is bool:
            return value
        if isinstance(value, float):
            if math.isfinite(value):
                return float(value)
            return None
        if depth > MAX_DEPTH:
            raise ValueError(f"It holds itself, or nests more than {MAX_DEPTH} levels deep.")
        found = _as_file(value)
        if found:
            return file.as_json(found)
        if isinstance(value, Mapping):
            return {self._name(key): self.plain(each, depth + 1) for key, each in value.items()}
        if _is_listed(value):
            return [self.plain(each, depth + 1) for each in value]
        try:
            written = _jsonable(value)
        except UnicodeError:
            # pydantic can't write bytes that aren't UTF-8, or a key with a lone surrogate, so we write the fields.
            written = pydantic_core.SchemaSerializer({"type": "any"}).to_python(value, by_alias=True)
        return self.plain(written, depth + 1)

    def _name(self, key: object) -> str:
        if type(key) is not str:
            [key] = _jsonable({key: None})
        return plain_json.storable(str(key))


def _is_lazy_text(value: object) -> bool:
    return isinstance(value, Promise) or (issubclass(type(value), LazyObject) and isinstance(value, str))


def _is_listed(value: object) -> bool:
    """Not everything that can be iterated will do. A data frame, for one, would give only the names of its columns."""
    listed = isinstance(value, Sequence | Set | MappingView | Iterator | QuerySet)
    return listed and not isinstance(value, (str, *_BINARY))


def _jsonable(value: object) -> Any:
    return pydantic_core.to_jsonable_python(value, inf_nan_mode="null", fallback=_familiar)


def _familiar(value: Any) -> object:
    """A value that pydantic doesn't know, as one that it does."""
    if isinstance(value, File):
        return file.as_json(value)
    if _is_lazy_text(value):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers have it.
        return value.tolist()
    if _is_listed(value):
        return list(value)
    if hasattr(value, "read"):
        raise TypeError(f"A {type(value).__name__} is not JSON. To give its content, wrap it in tools_app.File.")
    raise TypeError(f"A {type(value).__name__} is not JSON. Return a dict, a dataclass or a pydantic model instead.")


def _masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(each, mask) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, mask) for each in value]
    if isinstance(value, str) or not plain_json.is_plain(value):
        return mask(str(value))
    masked = mask(str(value))
    if masked == str(value):
        return value
    return masked
