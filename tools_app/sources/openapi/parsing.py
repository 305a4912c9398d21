"""A document's bytes as plain data, in bounded time and memory."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from tools_app.runtime import file_text
from tools_app.sources.base import MAX_DOCUMENT_BYTES, SourceUnavailable

MAX_VALUES = 5_000_000  # With every alias written out. GitHub's document has about 250,000.
MAX_DEPTH = 200

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
# OpenAPI asks for YAML 1.2, in which `no`, `on` and dates are text. PyYAML's own loaders follow 1.1.
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_ESCAPED_PAIR = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)

ADVICE = (
    "Give the JSON or YAML file itself, with no Markdown fence or // comment, not an HTML page, a PDF or an archive. "
    "Check that it isn't cut off."
)


class BadDocument(SourceUnavailable):
    def __init__(self, problem: str) -> None:
        super().__init__(f"The document {problem}")


def too_large() -> BadDocument:
    return BadDocument(f"is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB.")


def parse(content: bytes) -> tuple[Any, bool]:
    """The data, and whether it was JSON. Raises `BadDocument`."""
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large()
    try:
        text = file_text.decode(content)
    except ValueError as error:
        raise BadDocument(f"{error} {ADVICE}") from None
    if text.lstrip().startswith(("{", "[")):
        return _from_json(text), True
    return _from_yaml(text), False


def _from_json(text: str) -> Any:
    if text.count(",") + text.count("{") + text.count("[") > MAX_VALUES:
        raise BadDocument(f"holds more than {MAX_VALUES:,} values.")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno:,}, column {error.colno:,}"
        raise BadDocument(f"isn't valid JSON at {place}: {error.msg}. {ADVICE}") from None
    except (RecursionError, ValueError):
        raise BadDocument("is nested too deeply, or holds a number with thousands of digits.") from None


def _from_yaml(text: str) -> Any:
    try:
        return _Builder().build(_for_libyaml(text))
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        place = f"line {mark.line + 1:,}"
        advice = f"YAML takes plain spaces, never tabs or no-break spaces. {ADVICE}"
        raise BadDocument(f"isn't valid YAML at {place}: {error.problem}. {advice}") from None
    except yaml.reader.ReaderError as error:
        raise BadDocument(f"has a control character at position {error.position:,}. Save it as UTF-8.") from None


def _for_libyaml(text: str) -> str:
    """It refuses an emoji that is escaped as in JSON, and what a wrong encoding has left in a description."""
    text = _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0].lower()}"'), text)
    text = re.sub("[\x7f-\x9f]", "\ufffd", text)
    return re.sub("[\u2028\u2029]", " ", text)


@dataclass(slots=True)
class _Container:
    """A list or a mapping whose end is still to come."""

    items: list[Any]  # For a mapping, its keys and values in turn.
    anchor: str | None = None
    values_before: int = 0


class _Builder:
    """Builds data from libyaml's events. PyYAML's loader would keep a node for each value, and count no alias."""

    def __init__(self) -> None:
        self._open = [_Container([])]
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each with the number of values that it stands for.
        self._values = 0

    def build(self, text: str) -> Any:
        events: Any = yaml.parse(text, yaml.CSafeLoader)
        for event in events:
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._values += 1
                self._add(_scalar(event), event.anchor, 1)
            elif kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent):
                self._open.append(_Container([], event.anchor, self._values))
                self._values += 1
                if len(self._open) > MAX_DEPTH:
                    raise BadDocument("is nested too deeply.")
            elif kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
                done = self._open.pop()
                value: Any = done.items
                if kind is yaml.MappingEndEvent:
                    value = _mapping(done.items)
                self._add(value, done.anchor, self._values - done.values_before)
            elif kind is yaml.AliasEvent:
                self._repeat(event)
        documents = [each for each in self._open[0].items if each is not None]
        if len(documents) > 1:
            raise BadDocument("holds several YAML documents, separated by ---. Give one.")
        return next(iter(documents), None)

    def _repeat(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise BadDocument(f"has an alias at line {event.start_mark.line + 1:,} for nothing that is complete there.")
        value, count = self._anchors[event.anchor]
        self._values += count
        self._add(value, None, count)

    def _add(self, value: Any, anchor: str | None, count: int) -> None:
        if self._values > MAX_VALUES:
            raise BadDocument(f"holds more than {MAX_VALUES:,} values once its YAML aliases are written out.")
        if anchor:
            self._anchors[anchor] = (value, count)
        self._open[-1].items.append(value)


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or (event.tag or "").endswith(":str"):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _NUMBER.fullmatch(text):
        return json.loads(text)
    return text


def _mapping(items: list[Any]) -> dict[str, Any]:
    pairs = zip(items[::2], items[1::2], strict=True)
    made = {_as_key(key): value for key, value in pairs}
    merged = made.pop("<<", [])
    if not isinstance(merged, list):
        merged = [merged]
    for other in merged:
        if isinstance(other, dict):
            made = {**other, **made}
    return made


def _as_key(key: object) -> str:
    if isinstance(key, str):
        return key
    if isinstance(key, dict | list):
        return "?"
    return json.dumps(key)
