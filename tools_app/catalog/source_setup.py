"""What a source's row means for its tools: where they are sent, with which credential, and what is still missing."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tools_app.definition import oauth, plain_json
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.params import ConfigParam
from tools_app.definition.providers import PRESETS, Quirks
from tools_app.definition.user_key import UserKey
from tools_app.models import Source, SourceState, encryption
from tools_app.models.source import Auth, digest
from tools_app.sources.base import Endpoint, SignIn

KEY = ConfigParam("key", "Another key for this agent. Empty uses the source's.", type="variable", required=False)


@dataclass(frozen=True)
class SourceSetup:
    endpoint: Endpoint
    kind: str
    target: str
    timeout: float
    stamp: uuid.UUID
    config: tuple[ConfigParam, ...] = ()
    variables: dict[str, int] = field(default_factory=dict)
    user_key: UserKey | None = None
    oauth: OAuthConfig | None = None
    own_client: OAuthConfig | None = None
    needs: tuple[str, ...] = ()
    headers: dict[str, Any] = field(default_factory=dict)  # As `Source.headers` has them.


def setup_of(source: Source, state: SourceState, provider: str) -> SourceSetup:
    """`provider` is the name under which users' connections to it are kept."""
    setup = SourceSetup(
        Endpoint.of(source), source.kind, source.target, source.timeout, state.stamp, headers=source.headers
    )
    if source.auth == Auth.KEY:
        if source.key_id:
            return replace(setup, config=(KEY,), variables={KEY.name: source.key_id})
        return replace(setup, config=(replace(KEY, required=True),), variables={})
    # Allowing a further origin sends users' credentials somewhere new, just as another address does.
    reach = digest(source.target, sorted(setup.endpoint.origins))
    if source.auth == Auth.USER_KEY:
        label = source.key_label or f"Your key for {source.pk}"
        return replace(setup, user_key=UserKey(provider, label, source.key_help_url or None, bound_to=f"key:{reach}"))
    if source.auth == Auth.NONE:
        return setup
    client = _client(source, state, provider, reach)
    if isinstance(client, str):
        return replace(setup, needs=(client,))
    if source.auth == Auth.OAUTH:
        return replace(setup, oauth=client)
    return replace(setup, own_client=client)


def names_its_endpoints(source: Source) -> bool:
    """Whether its OAuth endpoints come from the source itself, and not from an administrator."""
    return source.auth in (Auth.OAUTH, Auth.CLIENT_CREDENTIALS) and not (source.preset or source.token_url)


def registered_client(state: SourceState) -> dict[str, Any]:
    """The client that we have registered at the accepted endpoints, or an empty dict."""
    try:
        if state.ciphertext:
            client = plain_json.loads(encryption.decrypt(state.ciphertext, what="a client"))
        else:
            client = {}
    except encryption.EncryptionKeyError:
        return {}
    if state.sign_in and client.get("at") == state.sign_in.get("registration_url", ""):
        return dict(client)
    return {}


def _client(source: Source, state: SourceState, provider: str, reach: str) -> OAuthConfig | str:
    """The configuration, or else what it lacks, in words that follow "The tool needs"."""
    found: SignIn = {}
    if names_its_endpoints(source):
        found = state.sign_in or {}
    typed = {name: getattr(source, name) for name in ("authorization_url", "token_url") if getattr(source, name)}
    options: dict[str, Any] = {**_named(found), **PRESETS.get(source.preset, {}), **typed}
    if "token_url" not in options:
        return f"the sign-in of its source {source.pk} to be accepted"
    if source.client_id:
        secret = source.client_secret
        if secret and not (secret.is_readable and secret.value.strip()):
            return f"a value in the variable {secret.name!r}"
        options |= {"client_id": source.client_id, "client_secret": secret and oauth.Variable(secret.name)}
    else:
        client = registered_client(state)
        if not client:
            return f"an OAuth client at its source {source.pk}"
        options |= {"client_id": client["id"], "client_secret": client["secret"]}
        found = {**found, "client_auth": [client["auth"]]}
    if not source.preset:
        methods = found.get("client_auth") or ["client_secret_basic"]
        client_auth: Literal["basic", "body"] = "body"
        if "client_secret_basic" in methods:
            client_auth = "basic"
        # A server may grant fewer of its scopes than it lists, and that is no reason to deny a call.
        always_ask: tuple[str, ...] = ()
        if not source.scopes.split():
            always_ask = tuple(found.get("scopes", ()))
        options["quirks"] = Quirks(client_auth=client_auth, always_ask=always_ask)
    options.setdefault("authorization_url", options["token_url"])  # Client credentials have no use for one.
    scopes = source.scopes.replace(",", " ").split()
    own_token: tuple[object, ...] = ()
    if source.auth == Auth.CLIENT_CREDENTIALS:
        own_token = (scopes, str(source.client_secret_id))
    bound_to = digest(reach, options["token_url"], options["client_id"], own_token)
    return OAuthConfig(provider=provider, scopes=scopes, bound_to=bound_to, **options)


def _named(found: SignIn) -> dict[str, Any]:
    names = (
        "authorization_url",
        "token_url",
        "revocation_url",
        "resource",
        *["issuer"] * bool(found.get("names_itself")),
    )
    return {name: value for name, value in found.items() if name in names}
