"""Writes the parts of a multipart body."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx2

from tools_app.definition import file_names
from tools_app.definition.errors import ToolError
from tools_app.definition.file import File
from tools_app.sources.openapi import media, styles
from tools_app.sources.openapi.document import Part


class Content(NamedTuple):
    """One part, in the order in which httpx takes it."""

    file_name: str | None
    content: Any
    media_type: str | None
    headers: dict[str, str]


def parts(name: str, value: Any, encoding: Part, files: contextlib.ExitStack) -> Iterator[tuple[str, Content]]:
    """The parts for one field, each with its name."""
    declared = encoding.get("media_type", "")
    headers = dict(encoding.get("headers", {}))
    if isinstance(value, File):
        yield name, Content(value.name, files.enter_context(value.open()), _type_of(value, encoding), headers)
    elif isinstance(value, dict) and _holds_files(value):
        for key, each in styles.with_brackets(name, value):
            yield from parts(key, each, {}, files)
    elif "style" in encoding and not _holds_files(value):
        for key, text in styles.pairs(name, value, encoding["style"], encoding["explode"], str):
            yield key, Content(None, text, None, dict(headers))
    elif isinstance(value, list) and (_holds_files(value) or media.kind_of(declared) != media.JSON):
        for each in value:
            yield from parts(name, each, encoding, files)
    elif value is not None:
        yield name, Content(None, styles.as_text(value), _type_of_text(name, value, declared), headers)


def declare(request: httpx2.Request, media_type: str, first: Content) -> None:
    """httpx calls every multipart body a form. A related one must also name the type of its first part."""
    if media_type.startswith("multipart/related") and "type=" not in media_type:
        root_type = (first.media_type or media.TEXT).partition(";")[0]
        media_type += f'; type="{root_type}"'
    request.headers["Content-Type"] = request.headers["Content-Type"].replace(media.MULTIPART, media_type)


def _type_of(file: File, encoding: Part) -> str:
    """Documents name one type of picture where any will do."""
    if file.media_type in file_names.PICTURES:
        return file.media_type
    return str(encoding.get("file_type", file.media_type))


def _type_of_text(name: str, value: Any, declared: str) -> str | None:
    if isinstance(value, dict) and "xml" in declared:
        raise ToolError(f"{name[:100]} is sent as {declared}, so it must be given as text. Nothing was sent.")
    if declared and "*" not in declared:
        return declared
    if isinstance(value, dict):
        return media.JSON
    return None


def _holds_files(value: object) -> bool:
    return isinstance(value, File) or any(map(_holds_files, styles.values_inside(value)))
