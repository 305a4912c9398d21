"""Which clients may register by themselves, and what we accept of the metadata that they bring."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from django.http import HttpRequest

from tools_app.definition import config, plain_json
from tools_app.people import registered_clients

GRANTS = ("authorization_code", "refresh_token")
AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
MAX_NAME_CHARS = 255

# A browser runs, reads or fetches these addresses itself, so none of them leads to an app of the user's.
BROWSER_SCHEMES = {
    *("javascript", "vbscript", "data", "blob", "about", "view-source", "jar", "intent"),
    *("file", "filesystem", "content", "resource", "chrome"),
    *("http", "https", "ws", "wss", "ftp", "ftps", "sftp", "smb", "mailto"),
}


class McpClients:
    """For `DCR_REGISTRATION_PERMISSION_CLASSES`. While MCP is on, anyone may register a client to sign in to."""

    def has_permission(self, request: HttpRequest) -> bool:
        if not config.current().mcp:
            return False
        with contextlib.suppress(ValueError, AttributeError, TypeError):  # The toolkit answers what is malformed.
            if set(narrowed(plain_json.loads(request.body), AUTH_METHODS).get("grant_types", ())) - set(GRANTS):
                return False
        return registered_clients.has_room_for_another()


class MetadataClients:
    """For `CIMD_REGISTRATION_PERMISSION_CLASSES`. Clients with a metadata document count towards the same limit."""

    def has_permission(self, request: Any, client_id: str) -> bool:
        return registered_clients.has_room_for_another()


def narrowed(metadata: dict[str, Any], auth_methods: Sequence[str]) -> dict[str, Any]:
    """A client's metadata without what we don't offer, as RFC 7591 allows in section 3.2.1.

    A client lists all that it can do with any server. If it has no grant or no way to authenticate in common with us,
    that field stays as it is, and the toolkit refuses it.
    """
    kept = {name: value for name, value in metadata.items() if value is not None}
    grants = kept.get("grant_types")
    if isinstance(grants, list) and "authorization_code" in grants:
        kept["grant_types"] = [grant for grant in GRANTS if grant in grants]
    others = kept.get("token_endpoint_auth_methods_supported")
    its_methods = [kept.get("token_endpoint_auth_method")]
    if isinstance(others, list):
        its_methods += others
    shared = [method for method in its_methods if method in auth_methods]
    if shared:
        kept["token_endpoint_auth_method"] = shared[0]
    name = kept.get("client_name")
    if isinstance(name, str):
        kept["client_name"] = plain_json.storable(name)[:MAX_NAME_CHARS]
    return kept


def app_schemes(redirect_uris: Iterable[str]) -> set[str]:
    """The schemes among these addresses that open a native app, such as `cursor` (RFC 8252, section 7.1)."""
    return {uri.partition(":")[0].lower() for uri in redirect_uris} - BROWSER_SCHEMES
