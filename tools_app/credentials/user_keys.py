"""A key that a user types in, as a kind of credential. It is stored as a connection whose token never expires."""

import re
from typing import Any

from tools_app.credentials import connections, provider, refresh
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.user_key import UserKey
from tools_app.models import Connection
from tools_app.models.fields import User

MAX_CHARS = 8192


def store(user_id: Any, credential: UserKey, typed: str) -> None:
    """Raises `InvalidInputs`, with a message that doesn't repeat what was typed."""
    key = re.sub("[\u200b-\u200f\u2060\ufeff]", "", typed).strip()  # Copying from a page brings invisible marks along.
    if not key or len(key) > MAX_CHARS or not (key.isascii() and key.isprintable()):
        problem = "Enter the key."
        if key:
            problem = f"A key is one line of up to {MAX_CHARS:,} ASCII characters. Copy it again."
        raise InvalidInputs([{"field": "key", "message": problem}])
    grant = provider.Grant(access_token=key, scopes=[])
    connections.store(user_id, credential.provider, grant, bound_to=credential.bound_to)


def require_askable(credential: UserKey, user: User) -> None:
    """Anybody can be asked: on our page, or by their application."""


def fresh(connection: Connection, credential: UserKey, *, rejected: bool) -> Connection:
    if not rejected:
        return connection
    if connections.end(connection, "The service rejected the key."):
        raise refresh.NeedsConsent
    # It couldn't be ended, so the user may have entered another key meanwhile.
    newer = connections.usable(connection.user_id, credential)
    if not newer:
        raise refresh.NeedsConsent
    return newer


def for_context(connection: Connection, tokens: dict[str, Any]) -> dict[str, Any]:
    return {"user_key": tokens["access_token"]}


def question(credential: UserKey) -> dict[str, Any]:
    return {"label": credential.label, "help_url": credential.help_url}
