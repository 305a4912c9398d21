"""A file's name and media type, made safe to show and to put in a header."""

import mimetypes
import re
from pathlib import PurePosixPath

MAX_NAME_CHARS = 200
START_BYTES = 12
UNKNOWN = "application/octet-stream"
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # SVG is left out, because it can hold scripts.

# Control characters, line breaks, lone surrogates, and the marks that make "exe.txt" of "txt.exe".
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9.+-]{0,30}/[a-z0-9][a-z0-9._+-]{0,90}")
_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"RIFF....WAVE": "audio/wav",
    rb"%PDF-": "application/pdf",
    rb"PK\x03\x04": "application/zip",
}

_types = mimetypes.MimeTypes()  # This is Python's own table, so every machine gives the same answer.
for _suffix, _type in {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".gz": "application/gzip",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
}.items():
    _types.add_type(_type, _suffix)


def settle(name: str, declared_type: str, start: bytes) -> tuple[str, str]:
    """The name and the media type. If no type is declared it follows the name, or else the content's first bytes."""
    name = _UNSHOWABLE.sub(" ", re.split(r"[/\\]", name)[-1]).strip()
    suffix = PurePosixPath(name).suffix[:20]
    media_type = declared_type.partition(";")[0].strip().lower()
    by_start = type_by_start(start)
    # Windows calls a CSV file an Excel sheet.
    if not _MEDIA_TYPE.fullmatch(media_type) or media_type in (UNKNOWN, "application/vnd.ms-excel"):
        media_type = _types.types_map[True].get(suffix.lower()) or by_start
    if media_type in PICTURES and by_start in PICTURES:  # Models refuse a JPEG that is called a PNG.
        media_type = by_start
    if not name.strip("."):
        return f"file{_types.guess_extension(media_type) or ''}", media_type
    if len(name) > MAX_NAME_CHARS:
        name = name[: MAX_NAME_CHARS - len(suffix)] + suffix
    return name, media_type


def type_by_start(content: bytes) -> str:
    for signature, media_type in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return media_type
    return UNKNOWN


def is_false_picture(media_type: str, content: bytes) -> bool:
    """Whether it only claims to be a picture. A model that is shown one refuses the whole conversation."""
    return media_type in PICTURES and type_by_start(content) != media_type


def is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("/json", "+json", "/xml", "+xml", "/yaml"))
