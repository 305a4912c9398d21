"""The programs that the operator allows as MCP servers. `EXULU_MCP_SERVERS` names a file such as:

{"mcpServers": {"git": {"command": "mcp-server-git", "args": ["--repository", "/srv/docs"]}}}
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tools_app.definition import config

KEY = "${key}"  # In a value of `env`, this stands for the source's credential.

_NAMES_A_SECRET = re.compile(
    r"(token|secret|password|passwd|passphrase|authorization|cookie|key|credentials?)$|(^|[_-])(pass|pwd?|pat|auth|pin)$",
    re.IGNORECASE,
)
_PASSWORD_IN_A_URL = re.compile(r"://[^/:@\s]*:(\S+)@")
_NAME_AND_VALUE = re.compile(r"""([\w-]+)["']?[=:] *["']?(?:Bearer |Basic |[Tt]oken )?([^\s"'&;,]+)""")
_WORD_OR_NUMBER = re.compile(r"([A-Z]?[a-z]{1,20}){1,3}\d{0,2}|[A-Z]{1,12}\d{0,2}|\d{1,5}")


class Program(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str = Field(min_length=1)
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    shared: bool = False  # It keeps no state, so one process may serve all who have the same credential.

    @property
    def takes_key(self) -> bool:
        return any(KEY in value for value in self.env.values())

    @property
    def secrets(self) -> list[str]:
        """What may be a secret in its `env` and `args`. Stars in place of a folder or a region would spoil results."""
        found: list[str] = []
        for name, value in self.env.items():
            literal = value.replace(KEY, "")
            found += _named_secrets(name, value)
            found += [each for each in re.split(r"""[\s"'{}\[\],;:@?&]+""", literal) if _looks_random(each)]
        for flag, value in zip(["", *self.args], self.args, strict=False):
            found += _named_secrets(flag if flag.startswith("-") else "", value)
        return sorted({each for each in found if KEY not in each})


def _named_secrets(name: str, value: str) -> Iterator[str]:
    """The value if its name says that it is secret, and any such value inside it."""
    is_a_switch = value.lower() in ("true", "false", "none") or value.startswith("--")
    if _NAMES_A_SECRET.search(name) and not is_a_switch:
        yield value
        yield re.sub(r"^(Bearer|Basic|[Tt]oken) ", "", value)
    for password in _PASSWORD_IN_A_URL.findall(value):
        yield from (password, unquote(password))
    for inner_name, inner_value in _NAME_AND_VALUE.findall(value.replace("?", " ")):
        if _NAMES_A_SECRET.search(inner_name):
            yield inner_value


def _looks_random(text: str) -> bool:
    return len(text) >= 8 and not all(map(_WORD_OR_NUMBER.fullmatch, re.findall("[A-Za-z0-9]+", text)))


def secrets_of(name: str) -> list[str]:
    try:
        return allowed()[name].secrets
    except (KeyError, ImproperlyConfigured):  # Then it isn't started either.
        return []


def allowed() -> dict[str, Program]:
    """By name. Entries with a `url`, and those that are `disabled`, are passed over. Raises `ImproperlyConfigured`."""
    path = config.current().mcp_servers
    if not path:
        return {}
    try:
        listed = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise _wrong(f"which can't be read: {error.strerror}") from None
    except ValueError as error:
        raise _wrong(f"which is not valid JSON: {error}") from None
    if not isinstance(listed, dict) or not isinstance(entries := listed.get("mcpServers"), dict):
        raise _wrong('which must look like {"mcpServers": {"NAME": {"command": "...", "args": []}}}')
    programs = {}
    for name, entry in entries.items():
        if isinstance(entry, dict) and (entry.get("disabled") or ("url" in entry and "command" not in entry)):
            continue
        try:
            programs[name] = Program.model_validate(entry)
        except ValidationError as error:
            first = error.errors()[0]
            raise _wrong(f"in which {'.'.join(map(str, (name, *first['loc'])))} is wrong: {first['msg']}") from None
    return programs


def _wrong(problem: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"EXULU_MCP_SERVERS names {config.current().mcp_servers}, {problem}.")
