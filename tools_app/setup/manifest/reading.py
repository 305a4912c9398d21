"""YAML read by the type that each place expects, so that `no` or `007` is never turned into something else."""

import difflib
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from tools_app.definition import plain_json
from tools_app.definition.errors import Forbidden
from tools_app.runtime import file_text

MAX_BYTES = 4 * 2**20
MAX_VALUES = 1_000_000  # Aliases can make a small file stand for more.
LAST_LINE = "# end of manifest"

NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,308})(\.[0-9]+)?([eE][-+]?[0-9]+)?\Z")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class ManifestError(ValueError):
    """The manifest is wrong. The message names the place in the file."""


class UnknownName(ManifestError):
    """The manifest names something that doesn't exist here. `kind` says what, such as "tool"."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Entry:
    """One place in the file."""

    node: yaml.Node
    path: tuple[str, ...]
    visited: Iterator[int]
    environment: Callable[[str], str | None]  # It may raise `Forbidden`.

    @property
    def place(self) -> str:
        return f"Line {self.node.start_mark.line + 1}, {'.'.join(self.path) or 'top level'}"

    def error(self, problem: str) -> ManifestError:
        return ManifestError(f"{self.place}: {problem}")

    @property
    def is_null(self) -> bool:
        return self.node.tag.endswith(":null")

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    def fields(self, known: Collection[str] | None = None, *, kind: str = "key") -> dict[str, "Entry"]:
        if self.is_null:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error("expected `name: value` pairs here.")
        merged: dict[str, Entry] = {}
        own: dict[str, Entry] = {}
        for key, value in self.node.value:
            place = replace(self, node=key)
            name = place.text()
            if key.tag.endswith(":merge"):
                sources = [self._child(name, value)]
                if isinstance(value, yaml.SequenceNode):
                    sources = sources[0].items()
                for source in sources:
                    merged = {**source.fields(known, kind=kind), **merged}
            elif name in own:
                raise place.error(f"{name!r} is given twice.")
            elif known is not None and name not in known:
                raise UnknownName(f"{place.place}: unknown {kind} {name!r}. {hint(name, known)}", kind)
            else:
                own[name] = self._child(name, value)
        return {**merged, **own}

    def items(self) -> list["Entry"]:
        if not (self.is_null or isinstance(self.node, yaml.SequenceNode)):
            raise self.error("expected a list, such as [a, b].")
        if self.is_null:
            return []
        return [self._child(str(index), each) for index, each in enumerate(self.node.value)]

    def names(self) -> list[str]:
        """A list of ids or patterns. A single one needs no brackets."""
        if self.is_scalar and not self.is_null:
            return [self.text().strip()]
        return list(dict.fromkeys(each.text().strip() for each in self.items()))

    def text(self) -> str:
        """The value as text, exactly as it was written."""
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("expected text. Put quotes around text that starts with { or [.")
        # JSON escapes an emoji as two surrogates, and PyYAML doesn't join them.
        text = str(self.node.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if not plain_json.is_plain(text):
            raise self.error("text can't hold a NUL character or a lone surrogate.")
        return text

    def optional_text(self) -> str:
        if self.is_null:
            return ""
        return self.text()

    def choice(self, choices: Collection[str]) -> str:
        """The choice that the text names, in any case and with any spaces around it. Other text stays as it is."""
        text = self.optional_text()
        meant = [each for each in choices if _folded(each) == _folded(text)]
        if len(meant) == 1:
            return meant[0]
        return text

    def boolean(self) -> bool:
        value = _BOOLEANS.get(self.text().strip().lower())
        if value is None:
            raise self.error(f"expected true or false, not {self.text()!r}.")
        return value

    def number(self) -> Any:
        text = re.sub(r"^(-?)\.", r"\g<1>0.", self.text().strip().removeprefix("+"))
        if NUMBER.fullmatch(text):
            value = json.loads(text)
            if plain_json.is_plain(value):
                return value
        raise self.error(f"expected a number such as 1200 or 0.7, not {self.text()!r}.")

    def json(self) -> Any:
        """The value as JSON. Anything is text, except an unquoted true, false, null or JSON number."""
        if isinstance(self.node, yaml.MappingNode):
            return {name: each.json() for name, each in self.fields().items()}
        if isinstance(self.node, yaml.SequenceNode):
            return [each.json() for each in self.items()]
        if self.is_null:
            return None
        if not getattr(self.node, "style", None):
            if self.text().lower() in ("true", "false"):
                return self.boolean()
            if NUMBER.fullmatch(self.text()):
                return self.number()
        return self.text()

    @property
    def names_the_environment(self) -> bool:
        return isinstance(self.node, yaml.MappingNode) and list(self.fields()) == ["from_env"]

    def in_environment(self) -> str:
        """The value of the environment variable that this text names."""
        try:
            name = self.text()
            value = self.environment(name)
        except Forbidden as refusal:
            raise Forbidden(f"{self.place}: {refusal.detail}") from None
        if not value:
            raise self.error(f"the environment variable {name} is unset or empty.")
        if not plain_json.is_plain(value):
            raise self.error(f"the environment variable {name} is not UTF-8 text.")
        return value

    def from_env(self, *, as_json: bool = False) -> "Entry":
        """The environment variable that this text names, as if its value were written here."""
        value, mark = self.in_environment(), self.node.start_mark
        if not as_json:
            return replace(self, node=yaml.ScalarNode("tag:yaml.org,2002:str", value, mark, mark, '"'))
        try:
            plain_json.loads(value)
        except ValueError:
            raise self.error(f"the environment variable {self.text()} doesn't hold JSON.") from None
        text = _as_yaml(value.replace("\t", " "))  # Valid JSON has no tab inside a string.
        node: Any = yaml.compose("\n" * mark.line + text, yaml.SafeLoader)  # Errors then name this line.
        return replace(self, node=node)

    def or_from_env(self) -> "Entry":
        """For a place that takes no mapping of its own, where `{from_env: NAME}` may stand for the value."""
        if not isinstance(self.node, yaml.MappingNode):
            return self
        if not self.names_the_environment:
            raise self.error("expected one value, or {from_env: NAME}. Put quotes around text that starts with {.")
        return self.fields()["from_env"].from_env()

    def address(self) -> str:
        return self.or_from_env().optional_text().strip()

    def addresses(self) -> list[str]:
        """A list. An environment variable may hold several, with spaces or commas between them."""
        if self.names_the_environment:
            texts = [self.address()]
        else:
            texts = [each.address() for each in self.items()]
        return re.sub(r",(?=\s|https?://|$)", " ", " ".join(texts)).split()

    def _child(self, name: str, node: yaml.Node) -> "Entry":
        child = replace(self, node=node, path=(*self.path, name))
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise child.error(f"the tag {node.tag} means nothing here. Put quotes around text that starts with '!'.")
        if len(child.path) > plain_json.MAX_DEPTH + 8 or next(self.visited) > MAX_VALUES:
            raise self.error("the file is nested too deeply, or its aliases make it too large.")
        return child


def read(source: str | bytes, environment: Callable[[str], str | None]) -> Entry:
    if len(source) > MAX_BYTES:
        raise ManifestError(f"The file is over the limit of {MAX_BYTES:,} bytes. Split it by agent.")
    if isinstance(source, bytes):
        try:
            source = file_text.decode(source)
        except ValueError as error:
            raise ManifestError(f"The file {error}") from None
    if source.lstrip().startswith("{"):
        source = _as_yaml(source)
    try:
        node = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # str(error) would quote the line, which may hold a secret.
        mark: Any = error.problem_mark
        raise ManifestError(f"Line {mark.line + 1} is not valid YAML: {error.problem}.") from None
    except yaml.reader.ReaderError as error:
        raise ManifestError(f"Position {error.position} has a control character. Save the file as UTF-8.") from None
    except RecursionError:
        raise ManifestError("The file is nested too deeply.") from None
    if node is None:
        raise ManifestError("The file is empty. It may have sections such as `variables`, `sources` and `agents`.")
    return Entry(node, (), itertools.count(), environment)


def require_whole(top: Entry) -> None:
    """YAML that was cut off is mostly still YAML. JSON, and any other file in braces, is not."""
    lines = (top.node.start_mark.buffer or "").rstrip("\0").rstrip().splitlines()
    if not (getattr(top.node, "flow_style", False) or lines[-1].strip().lower() == LAST_LINE):
        raise ManifestError(
            f"Line {len(lines)}: the file may have been cut off here, and pruning would delete what is missing. "
            f"If it is whole, end it with the line `{LAST_LINE}`, as an export does."
        )


def _as_yaml(json_text: str) -> str:
    """JSON is YAML, except for the tabs that lay it out and a few characters in its strings. The lines stay."""
    text = re.sub(r'(^|(?<=":))[ \t]+', " ", json_text, flags=re.MULTILINE)
    unlike = r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]"
    return re.sub(unlike, lambda found: f"\\u{ord(found[0]):04x}", text)


def _folded(text: str) -> str:
    return re.sub(r"[\s_-]+", "-", text.strip().casefold())


def hint(name: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1) or difflib.get_close_matches(name.lower(), known, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Known here: {', '.join(sorted(known)[:20]) or 'none'}."
