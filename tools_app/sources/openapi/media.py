"""Media types: which of an operation's we send, and what kind of content each means."""

import re

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
TEXT = "text/plain"
BYTES = "application/octet-stream"

Hint = str  # What a body's schema describes: "file", an object with "files", or else its type.

_JSON = re.compile(r".*[/+.-]json(-[0-9.]+)?")
_TEXT = re.compile(r"text/.*|.*[/+-](xml|yaml|ndjson|jsonl|json-seq|javascript|graphql|sql|toml)")
_WELL_FORMED = re.compile(r"[\w.+*-]+/[\w.+*-]+(; ?[\w.+-]+=[\w.+-]+)*", re.ASCII)


def plain(media_type: str) -> str:
    """The first of a list of types, safe to put in a header."""
    return named_in(media_type) or BYTES


def named_in(text: str) -> str:
    """The type with which the text begins, or ""."""
    found = _WELL_FORMED.match(text.strip())
    if found:
        return found[0]
    return ""


def kind_of(media_type: str) -> str:
    """One of the five types above."""
    bare = media_type.partition(";")[0].strip().lower()
    if _JSON.fullmatch(bare):
        return JSON
    if bare.startswith("multipart/"):
        return MULTIPART
    if bare == FORM:
        return FORM
    if _TEXT.fullmatch(bare):
        return TEXT
    return BYTES


def choose(offered: dict[str, Hint]) -> str | None:
    """JSON is best, unless files can be sent in another way."""

    def rank(media_type: str) -> tuple[int, bool]:
        kind, hint = kind_of(for_body(media_type, offered[media_type])), offered[media_type]
        is_misfit = "json-patch" in media_type and hint != "array"  # One schema is often given for all kinds of patch.
        if (kind, hint) == (MULTIPART, "files"):
            place = 0
        else:
            place = 1 + (JSON, FORM, MULTIPART, TEXT, BYTES).index(kind)
        return place + 5 * is_misfit, plain(media_type) != JSON

    return min(offered, key=rank, default=None)


def for_body(media_type: str, hint: Hint) -> str:
    """The type to send. A wildcard stands for a file's own type, and "bytes;" marks text that is given as a file."""
    if "/" in media_type or hint == "file":
        given = plain(media_type)
    else:
        given = JSON
    if "*" in given:
        if hint == "file" or (given[0] != "*" and "json" not in given and not hint):
            return given
        return JSON
    if hint == "file" and kind_of(given) in (JSON, TEXT):
        return f"bytes;{given}"
    return given
