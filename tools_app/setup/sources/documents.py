"""OpenAPI documents that come as files. We keep a copy, so that any process can sync the source."""

import zlib
from pathlib import Path

from django.utils import timezone

from tools_app.models import Source, SourceDocument, SourceState
from tools_app.sources.base import MAX_DOCUMENT_BYTES


def read(path: Path) -> bytes:
    """Raises OSError. Of a file that is too large, it reads just enough for that to be noticed."""
    with path.open("rb") as stream:
        return stream.read(MAX_DOCUMENT_BYTES + 1)


def store(source: Source, content: bytes, path: Path | None = None) -> bool:
    """Returns whether the content is new. The next sync, which is then due, proposes what has changed."""
    is_new = content_of(source) != content
    document = SourceDocument(source=source, content=zlib.compress(content, 1))
    if path:
        document.path = str(path.resolve())
    document.save()
    if is_new:
        SourceState.objects.filter(pk=source.pk).update(next_sync_at=timezone.now())
    return is_new


def content_of(source: Source) -> bytes | None:
    """The document that is kept under the source's name, even if that source is deleted."""
    stored = SourceDocument.objects.filter(pk=source.pk).first()
    if stored is None:
        return None
    return zlib.decompress(stored.content)


def is_stored(source: Source) -> bool:
    return SourceDocument.objects.filter(source__pk=source.pk, source__document=source.document).exists()


def path_of(source: Source) -> Path | None:
    """Where a manifest's document was read, if that file exists here."""
    path = SourceDocument.objects.filter(pk=source.pk).values_list("path", flat=True).first()
    if path and Path(path).is_file():
        return Path(path)
    return None
