"""Which of a source's settings apply, given its kind and its way of signing in."""

from collections.abc import Mapping
from typing import Any

from tools_app.models.source import Auth, KeyPlace, SourceKind

_KEYS, _CLIENTS = [Auth.KEY, Auth.USER_KEY], [Auth.OAUTH, Auth.CLIENT_CREDENTIALS]

# A field is shown, and keeps its value, only while these other fields have one of these values.
NEEDED_WHEN: dict[str, dict[str, list[Any]]] = {
    "server": {"kind": [SourceKind.MCP]},
    "shared": {"kind": [SourceKind.MCP], "server": [""]},
    **{name: {"kind": [SourceKind.OPENAPI]} for name in ("document", "document_file")},
    "headers": {"server": [""]},
    "key": {"auth": _KEYS},
    "key_label": {"auth": [Auth.USER_KEY]},
    "key_help_url": {"auth": [Auth.USER_KEY]},
    "key_place": {"auth": _KEYS, "server": [""]},
    "key_name": {"auth": _KEYS, "server": [""]},
    "key_prefix": {"auth": _KEYS, "server": [""], "key_place": [KeyPlace.HEADER]},
    "authorization_url": {"auth": [Auth.OAUTH]},
    **{name: {"auth": _CLIENTS} for name in ("preset", "token_url", "client_id", "client_secret", "scopes")},
}


def is_needed(name: str, values: Mapping[str, Any]) -> bool:
    return all(values[other] in wanted for other, wanted in NEEDED_WHEN.get(name, {}).items())
