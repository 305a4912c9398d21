"""The Django storage that holds files' content. A file's place in it comes from its id, and never from its name."""

import contextlib
import functools
import io
import logging
import os
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.files import File as DjangoFile
from django.core.files.storage import FileSystemStorage, Storage, storages

from tools_app.definition import config
from tools_app.definition.errors import Conflict, Refusal, Unavailable
from tools_app.definition.file import CHUNK_BYTES

logger = logging.getLogger(__name__)

ALIAS = "exulu_files"
EXAMPLES = "file:///srv/exulu/files or s3://bucket/prefix"
_ACCESS = ("acl", "grant", "predefined_acl")  # The start of each parameter that lets others read an object.

fallback_url = ""  # `tools_app.testing` sets this, so that a project's tests need no storage.


class NoStorage(Conflict):
    code = "not_configured"


class StorageFailed(Unavailable):
    code = "storage_unavailable"


def write(file_id: object, content: IO[bytes]) -> None:
    storage, wrapped = current(), DjangoFile(content)
    wrapped.DEFAULT_CHUNK_SIZE = CHUNK_BYTES
    with _explaining("stored"):
        storage.save(_key(file_id), wrapped)
        if isinstance(storage, FileSystemStorage):  # Otherwise a power cut could leave a row with half its content.
            with Path(storage.path(_key(file_id))).open("rb") as written:
                os.fsync(written.fileno())


def open_seekable(file_id: object) -> io.RawIOBase:
    with _explaining("read"):
        opened: Any = current().open(_key(file_id))
        opened.seek(0)  # A remote storage fetches the content now, so that a failure is explained here.
        return _Raw(opened)


class _Raw(io.RawIOBase):
    """Django's file as a stream of Python's own kind. A loop over Django's would start again from the first line."""

    def __init__(self, opened: Any) -> None:
        self._opened = opened

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._opened.seek(offset, whence)
        return int(self._opened.tell())

    def readinto(self, buffer: Any) -> int:
        chunk = self._opened.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def readall(self) -> bytes:
        return bytes(self._opened.read())

    def fileno(self) -> int:
        return int(self._opened.fileno())

    def close(self) -> None:
        super().close()
        self._opened.close()


def open_stream(file_id: object) -> IO[bytes]:
    """For reading once, from the start. django-storages would fetch all of an S3 object before its first byte."""
    with _explaining("read"):
        opened: Any = current().open(_key(file_id))
        stream: IO[bytes] = opened.obj.get()["Body"] if hasattr(opened, "obj") else opened
        return stream


def delete(file_id: object) -> None:
    with _explaining("deleted"):
        current().delete(_key(file_id))


def is_set() -> bool:
    return ALIAS in settings.STORAGES or bool(config.current().files_url or fallback_url)


def current() -> Storage:
    """Raises `NoStorage`. Django's default storage is never used, because many projects serve it to everybody."""
    if ALIAS in settings.STORAGES:
        return _kept_private(storages[ALIAS], chosen=settings.STORAGES[ALIAS].get("OPTIONS", {}))
    url = config.current().files_url or fallback_url
    if url:
        return _at(url)
    raise NoStorage(f"Files have no storage yet. An administrator must set EXULU_FILES_URL, such as {EXAMPLES}.")


def problem_with(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.scheme == "s3" and parts.netloc and not {*"@:"} & {*parts.netloc} and not parts.query:
        if find_spec("storages"):
            return None
        return "An s3:// address needs the extra: pip install 'exulu-platform[s3]'."
    is_folder = parts.scheme == "file" and parts.netloc in ("", "localhost") and parts.path.startswith("/")
    return None if is_folder else f"It must look like {EXAMPLES}."


@functools.cache
def _at(url: str) -> Storage:
    problem = problem_with(url)
    if problem:
        raise NoStorage(f"An administrator must correct EXULU_FILES_URL. {problem}")
    parts = urlsplit(url)
    if parts.scheme == "file":
        return FileSystemStorage(unquote(parts.path), file_permissions_mode=0o640, directory_permissions_mode=0o750)
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config

    options = {
        "bucket_name": parts.netloc,
        "location": unquote(parts.path).strip("/"),
        "gzip": False,
        "max_memory_size": CHUNK_BYTES,  # With the default, a file that is read is held in memory whole.
        "transfer_config": TransferConfig(use_threads=False),
        "client_config": Config(connect_timeout=5, read_timeout=20, retries={"total_max_attempts": 2}),
    }
    bucket = storages.create_storage({"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options})
    return _kept_private(bucket, chosen=options)


def _kept_private(storage: Any, *, chosen: Mapping[str, Any]) -> Storage:
    """django-storages applies a project's settings, such as `AWS_DEFAULT_ACL`, to every storage that it makes.

    Those are meant for the project's own files. Ours get only the access that was `chosen` in their storage's options.
    """
    if hasattr(storage, "default_acl") and "default_acl" not in chosen:
        storage.default_acl = None
    if hasattr(storage, "object_parameters") and "object_parameters" not in chosen:
        inherited = storage.object_parameters.items()
        storage.object_parameters = {name: value for name, value in inherited if not name.lower().startswith(_ACCESS)}
    private: Storage = storage
    return private


def _key(file_id: object) -> str:
    return f"{str(file_id)[:2]}/{file_id}"


@contextlib.contextmanager
def _explaining(done: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # Each kind of storage has errors of its own.
        logger.error("A file could not be %s: %r", done, error)
        raise failure(done, error) from error


def failure(done: str, error: Exception) -> StorageFailed:
    """The system's words, such as "No space left on device", name the cause and no path."""
    why = getattr(error, "strerror", None) or "The storage did not answer, or refused"
    return StorageFailed(f"The file could not be {done}. {why}.", retry_after=30)
