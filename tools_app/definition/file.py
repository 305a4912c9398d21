"""`File`, which a tool takes as an input or gives as a result."""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, Final, Literal

from pydantic_core import PydanticCustomError, core_schema

from tools_app.definition import config, file_names

CHUNK_BYTES = 256 * 1024
SCHEMA_MARK = "x-file"  # This marks the places of files in a schema, for our own use. Models aren't shown it.
NO_SUCH_FILE: Final = "There is no such file of yours. Give the id of a file, not its name or content"

_given: ContextVar[Mapping[str, File]] = ContextVar("exulu_files_given")
_writer: ContextVar[Callable[[File], object]] = ContextVar("exulu_file_writer")


class File:
    """Content with a name and a media type. It never changes.

        File(b"a,b\\n1,2\\n", name="table.csv")
        File(Path("report.pdf"))
        File(stream, name="chart.png")
        File(another_file, name="copy.png")

    The content is copied at once, so the stream may be closed and the path deleted afterwards. A stream that can be
    rewound is read from its start. Only a file that comes from the platform has an `id`.
    """

    id: str | None = None
    name: str
    media_type: str
    size: int
    sha256: str = ""
    _opener: Callable[[], io.RawIOBase]

    def __init__(
        self,
        content: bytes | bytearray | memoryview | os.PathLike[str] | IO[Any] | File | Spool,
        name: str | os.PathLike[str] | None = None,
        media_type: str | None = None,
    ) -> None:
        if isinstance(content, Spool):
            spool = content
        else:
            spool = Spool.of(content)
        if isinstance(content, File) and not name:
            media_type = media_type or content.media_type
        own_name = getattr(content, "name", "")
        if isinstance(content, os.PathLike):
            own_name = content
        if not name and isinstance(own_name, str | os.PathLike):
            name = own_name
        name, media_type = file_names.settle(os.fspath(name or ""), media_type or "", spool.start)
        facts = {"name": name, "media_type": media_type, "size": spool.size, "sha256": spool.digest.hexdigest()}
        vars(self).update(facts, _opener=spool.open)

    @classmethod
    def stored(cls, described: Mapping[str, Any], opener: Callable[[], io.RawIOBase]) -> File:
        """For the platform: a file whose content stays in the storage until it is opened."""
        file = cls.__new__(cls)
        vars(file).update({key: described[key] for key in ("id", "name", "media_type", "size")}, _opener=opener)
        return file

    def open(self, mode: Literal["rb"] = "rb") -> IO[bytes]:
        """A new binary stream of the content. Close it, for example by using it in a `with` statement."""
        if mode != "rb":
            raise ValueError("A File opens only to read bytes. For text write io.TextIOWrapper(file.open(), encoding).")
        raw: Any = self._opener()
        raw.name = self.name  # HTTP clients send this as the name of an upload.
        return io.BufferedReader(raw)

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A File never changes. For another name or type, write File(file, name=...).")

    def __deepcopy__(self, memo: object) -> File:
        return self

    def __repr__(self) -> str:
        return f"<File {self.name!r}, {self.media_type}, {self.size:,} bytes>"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        by_id = core_schema.no_info_after_validator_function(_with_id, core_schema.str_schema())
        return core_schema.json_or_python_schema(
            json_schema=by_id,
            python_schema=core_schema.union_schema([core_schema.is_instance_schema(cls), by_id]),
            serialization=core_schema.plain_serializer_function_ser_schema(as_json, when_used="json"),
            metadata={SCHEMA_MARK: True},
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": "string", SCHEMA_MARK: True}


def with_id(text: str) -> File | None:
    """The file with this id, among those that are `given`."""
    return _given.get({}).get(text)


def _with_id(text: str) -> File:
    file = with_id(text)
    if file:
        return file
    raise PydanticCustomError("file", NO_SUCH_FILE)


def as_json(file: File) -> object:
    """What stands for the file in JSON: its id, unless `written_by` has arranged for something else."""
    writer = _writer.get(None)
    if writer:
        return writer(file)
    return file.id or file.name


@contextlib.contextmanager
def _set(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def given(files: Mapping[str, File]) -> contextlib.AbstractContextManager[None]:
    """Within this block, validation turns these ids into these files, and refuses any other."""
    return _set(_given, files)


def written_by(writer: Callable[[File], object]) -> contextlib.AbstractContextManager[None]:
    """Within this block, `writer` says what stands for each file that is written as JSON, however deep it lies."""
    return _set(_writer, writer)


class Spool:
    """Content on its way to the storage. A large one is held in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 - it is closed with this object
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()  # Calls on several threads may read a file that a module keeps.
        self.size, self.start, self.digest = 0, b"", hashlib.sha256()

    @classmethod
    def of(cls, content: Any) -> Spool:
        if isinstance(content, os.PathLike):
            content = Path(content)
        if isinstance(content, Path | File):
            with content.open("rb") as stream:
                return cls.of(stream)
        if isinstance(content, bytes | bytearray | memoryview):
            content = io.BytesIO(content)
        if not hasattr(content, "read"):
            raise TypeError(
                "File takes bytes, a Path or a stream. For text write text.encode(), for a path Path(text)."
            )
        if getattr(content, "seekable", bool)():
            content.seek(0)
            # Reading the text would change the encoding and the line ends of the bytes beneath it.
            content = getattr(content, "buffer", content)
        spool = cls()
        # Past the limit the file will be refused, so an endless stream needn't be read further.
        while not spool.is_too_large:
            chunk = content.read(CHUNK_BYTES)
            if not chunk:
                break
            if isinstance(chunk, str):
                chunk = chunk.encode()
            spool.write(chunk)
        return spool

    @property
    def is_too_large(self) -> bool:
        return self.size > config.current().max_file_bytes

    def write(self, chunk: bytes | memoryview) -> None:
        self._file.write(chunk)
        self.digest.update(chunk)
        self.start += chunk[: file_names.START_BYTES - len(self.start)]
        self.size += len(chunk)

    def open(self) -> io.RawIOBase:
        return _Reader(self)

    def content(self) -> bytes:
        with self._lock:
            self._file.seek(0)
            return self._file.read()

    def read_into(self, buffer: Any, position: int) -> int:
        with self._lock:
            self._file.seek(position)
            return self._file.readinto(buffer)


class _Reader(io.RawIOBase):
    """Each reader of a spool has a position of its own, and closing it leaves the spool open."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._spool.size)[whence]
        if position < 0:
            raise OSError("The position lies before the start of the file.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = self._spool.read_into(buffer, self._position)
        self._position += count
        return count
