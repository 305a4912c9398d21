"""The programs that the operator allows as MCP servers. `EXULU_MCP_SERVERS` names a file such as:

{"mcpServers": {"git": {"command": "mcp-server-git", "args": ["--repository", "/srv/docs"]}}}
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tools_app.definition import config

KEY = "${key}"  # In a value of `env`, this stands for the source's credential.

# The last word of a name may say that its value only points to a secret, or isn't one, as in TOKEN_FILE.
_SECRET_WORD = re.compile(r"(token|secret|password|passwd|passphrase|authorization|cookie|key|credentials?)$")
_SHORT_SECRET_WORDS = {"pass", "pw", "pwd", "pat", "auth", "pin"}
_PLAIN_ENDINGS = {
    "id",
    "ids",
    "file",
    "path",
    "dir",
    "url",
    "uri",
    "type",
    "mode",
    "method",
    "name",
    "user",
    "username",
}
_PLAIN_NAME = re.compile(r"^--no-|(project|space|partition|sort)[_-]?key$", re.IGNORECASE)
_PASSWORD_IN_A_URL = re.compile(r"://[^/:@\s]*:(\S+)@")
_NAME_AND_VALUE = re.compile(r"""([\w-]+)["']?[=:] *["']?(?:Bearer |Basic |[Tt]oken )?([^\s"'&;,]+)""")
_WORD_OR_NUMBER = re.compile(r"([A-Z]?[a-z]{1,20}){1,3}\d{0,2}|[A-Z]{1,12}\d{0,2}|\d+")


class Program(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str = Field(min_length=1)
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    shared: bool = False  # It keeps no state, so one process may serve all who have the same credential.
    not_secret: list[str] = []  # Names in `env`, flags or values that are never masked, whatever they look like.

    @property
    def takes_key(self) -> bool:
        return any(KEY in value for value in self.env.values())

    @property
    def secrets(self) -> list[str]:
        """What may be a secret in its `env` and `args`. Stars in place of a folder or an id would spoil results."""
        settings = list(self.env.items())
        for before, argument in zip(["", *self.args], self.args, strict=False):
            flag, equals, value = argument.partition("=")
            if flag.startswith("-") and equals:
                settings.append((flag, value))
            else:
                if before.startswith("-") and "=" not in before:
                    settings.append((before, argument))
                else:
                    settings.append(("", argument))

        found: set[str] = set()
        for name, value in settings:
            if name not in self.not_secret and value not in self.not_secret:
                found.update(_named_secrets(name, value), _random_parts(name, value.replace(KEY, "")))
        return sorted(each for each in found if KEY not in each)


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower()) or [""]


def _names_a_secret(name: str) -> bool:
    words = _words(name)
    if words[-1] in _PLAIN_ENDINGS or _PLAIN_NAME.search(name):
        return False
    return any(word in _SHORT_SECRET_WORDS or _SECRET_WORD.search(word) for word in words)


def _named_secrets(name: str, value: str) -> Iterator[str]:
    """The value if its name says that it is secret, and any such value inside it."""
    is_a_switch = value.lower() in ("true", "false", "none") or value.startswith("--")
    is_a_file = value.startswith("/") and os.path.exists(value)  # noqa: PTH110 - `Path` raises for a long name
    if _names_a_secret(name) and not (is_a_switch or is_a_file):
        yield value
        yield re.sub(r"^(Bearer|Basic|[Tt]oken) ", "", value)
    for password in _PASSWORD_IN_A_URL.findall(value):
        yield from (password, unquote(password))
    for inner_name, inner_value in _NAME_AND_VALUE.findall(value.replace("?", " ")):
        if _names_a_secret(inner_name):
            yield inner_value


def _random_parts(name: str, value: str) -> Iterator[str]:
    """Whatever isn't made of ordinary words and numbers, unless it is a path or is named as an id."""
    if value.startswith(("/", "~", "./")) or _words(name)[-1] in ("id", "ids"):
        return
    separators = r"""\s"'{}\[\],;:@?&"""
    if "://" in value:
        separators += "/"
    for part in re.split(f"[{separators}]+", value):
        is_ordinary = all(map(_WORD_OR_NUMBER.fullmatch, re.findall("[A-Za-z0-9]+", part)))
        if len(part) >= 8 and not is_ordinary:
            yield part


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
    entries = None
    if isinstance(listed, dict):
        entries = listed.get("mcpServers")
    if not isinstance(entries, dict):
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
