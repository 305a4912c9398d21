"""The headers that an administrator has a source's requests carry.

`Source.headers` has a text, `{"variable": key}` or `{"from_user": kind}` for each name.
"""

import copy
import re
import string
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar
from urllib.parse import quote

from tools_app.models import Source, UserValue, Variable
from tools_app.models.source import FROM_USER, Auth, KeyPlace, ToolDefinition

Definition = TypeVar("Definition", bound=ToolDefinition)

MAX_HEADERS = 30
MAX_VALUE_CHARS = 8000
REFERENCE = re.compile(r"\{\s*(\w+)\s*:\s*(.*?)\s*\}")  # Such as {variable: erp_key}.

# A reference that is mistyped or among other text, or another program's placeholder, such as ${KEY} or {{user}}.
_PLACEHOLDER = re.compile(r"""from_user|(\A|\{)[\s"']*variable\b|\{\s*[a-z_][\w.]*\s*\}""", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
_RESERVED = re.compile(
    r"accept|accept-encoding|connection|cookie|expect|host|keep-alive|last-event-id|te|trailer|transfer-encoding|upgrade"
    r"|(content|mcp|proxy)-.*"
)
_UNESCAPED = string.punctuation.replace("%", "").replace(",", "")  # A comma would make it a list.


@dataclass(frozen=True)
class Headers:
    """A source's headers with their values. Those that are the caller's have none until `for_caller`."""

    values: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    from_user: tuple[tuple[str, str], ...] = ()  # A name and a `UserValue`.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    needs: tuple[str, ...] = ()  # What is missing, in words that follow "The tool needs".
    has_variables: bool = False

    @classmethod
    def of(cls, source: Source) -> "Headers":
        values, from_user = [], []
        secrets: list[str] = []
        needs = []
        variables = source.header_variables()
        for name, given in source.headers.items():
            if isinstance(given, str):
                values.append((name, given))
            elif FROM_USER in given:
                from_user.append((name, given[FROM_USER]))
            elif _is_usable(variables[name]):
                values.append((name, variables[name].value.strip()))
                secrets += _spellings(variables[name])
            else:
                needs.append(f"one line of ASCII text in the variable for its source's header {name}")
        found = cls(tuple(values), tuple(from_user), tuple(secrets), tuple(needs), bool(variables))
        return found.for_caller(source.caller)

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(kind for _, kind in self.from_user)

    def for_caller(self, identity: Mapping[str, str]) -> "Headers":
        """Values are percent-encoded as UTF-8, so any text arrives whole, and no two arrive alike."""
        told = [(name, quote(identity[kind], safe=_UNESCAPED)) for name, kind in self.from_user if kind in identity]
        return replace(self, values=(*self.values, *told))


def _is_usable(variable: Variable | None) -> bool:
    return variable is not None and variable.is_readable and _is_one_line(variable.value.strip())


def _is_one_line(text: str) -> bool:
    return 0 < len(text) <= MAX_VALUE_CHARS and text.isascii() and text.isprintable()


def _spellings(variable: Variable) -> list[str]:
    """Of `Bearer abc`, a server may repeat only the token."""
    if not variable.secret:
        return []
    value = variable.value.strip()
    return [value, value.partition(" ")[2] or value]


def folded(name: str) -> str:
    """Many servers read `x_user` and `X-User` as one header."""
    return re.sub(r"[_.]", "-", name.lower())


def without_their_inputs(tool: Definition, names: Collection[str]) -> Definition:
    """A copy of an operation's definition without the inputs that would be sent as one of these headers."""
    ours = set(map(folded, names))
    parameters = tool.detail.get("parameters", ())
    taken = {each["input"] for each in parameters if each["in"] == "header" and folded(each["name"]) in ours}
    if not taken:
        return tool
    narrowed = copy.copy(tool)
    narrowed.detail = {**tool.detail, "parameters": [each for each in parameters if each["input"] not in taken]}
    for part in ("schema", "shown"):
        schema = dict(getattr(tool, part))
        schema["properties"] = {name: each for name, each in schema["properties"].items() if name not in taken}
        schema["required"] = [name for name in schema.get("required", ()) if name not in taken]
        setattr(narrowed, part, schema)
    return narrowed


def problems(source: Source) -> Iterator[str]:
    """No sentence repeats a value, since somebody may have put a secret there."""
    if source.headers and source.server:
        yield "A program is sent no headers."
    if len(source.headers) > MAX_HEADERS:
        yield f"A source can have {MAX_HEADERS} headers at most."
        return
    seen = set()
    for name in source.headers:
        if not _NAME.fullmatch(name):
            yield "A header's name is made of letters, digits and '-', such as X-Tenant."
        elif _RESERVED.fullmatch(folded(name)):
            yield f"{name} is set for each request, and can't be given here."
        elif folded(name) == _of_the_sign_in(source):
            yield f"{name} carries the source's sign-in already."
        elif folded(name) in seen:
            yield f"{name} is given twice."
        else:
            yield from _value_problems(source, name)
        seen.add(folded(name))


def _value_problems(source: Source, name: str) -> Iterator[str]:
    given = source.headers[name]
    if isinstance(given, str):
        if not _is_one_line(given) or given != given.strip():
            yield f"{name} must be one line of ASCII text, with no space at either end."
        elif REFERENCE.fullmatch(given):
            yield f"{name} must be text, or else {{variable: NAME}} or {{from_user: username}} with no quotes."
        elif _PLACEHOLDER.search(given):
            yield (
                f"{name} would be sent as it is written. To have it filled in, write {{variable: NAME}} or "
                "{from_user: username} and nothing else. If a key needs a word such as Bearer before it, "
                "put the whole value into the variable."
            )
    elif FROM_USER in given:
        if given[FROM_USER] not in UserValue.values:
            yield f"{name}: {FROM_USER} must be one of {', '.join(UserValue.values)}."
    elif source.header_variables()[name] is None:
        yield f"The variable for {name} was deleted. Restore it, or choose another."


def _of_the_sign_in(source: Source) -> str:
    if source.auth == Auth.NONE:
        return ""
    if source.auth not in (Auth.KEY, Auth.USER_KEY) or source.key_place == KeyPlace.BASIC:
        return "authorization"
    if source.key_place == KeyPlace.HEADER:
        return folded(source.key_name)
    return ""
