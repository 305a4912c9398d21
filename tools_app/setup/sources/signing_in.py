"""How we identify ourselves to a source outside any call: to read its tools, and to register as its OAuth client."""

import contextlib
import dataclasses
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from tools_app.catalog import imported, source_setup
from tools_app.credentials import connections, kinds, provider, refresh, source_tokens
from tools_app.definition import plain_json
from tools_app.definition.config import page_url
from tools_app.definition.errors import Refusal
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.tool import Credential
from tools_app.models import Connection, Source, SourceState, Variable, encryption
from tools_app.models.fields import User
from tools_app.models.source import Auth, digest
from tools_app.people import identity
from tools_app.sources.base import SourceUnavailable, Unauthorized
from tools_app.sources.headers import Headers

T = TypeVar("T")


def target_of(source: Source) -> str:
    """What has been learned about a source holds while this stays the same."""
    return digest(source.target, source.document, source.preset, source.token_url)


def with_secret(source: Source, state: SourceState, user: User | None, ask: Callable[[str | None], T]) -> tuple[T, Any]:
    """What `ask` gives with the source's credential, and the id of the user whose that was. Raises `ToolError`.

    With no credential at hand it asks all the same, since many servers list their tools to anybody.
    """
    setup = imported.setup_for(source, state)
    try:
        if source.key and source.auth in (Auth.KEY, Auth.USER_KEY):
            return ask(_value(source.key)), None
        if setup.own_client:
            return _as_the_source(source, setup.own_client, ask), None
        credential = setup.oauth or setup.user_key
        if credential:
            for user_id in filter(None, [user and user.pk, state.synced_as_id]):
                connection = connections.usable(user_id, credential)
                if connection and connection.user.is_active:
                    return _as_a_user(connection, credential, ask), user_id
    except (provider.ProviderError, Refusal, encryption.EncryptionKeyError) as error:
        raise SourceUnavailable(f"Signing in to the source {source.pk} failed. {error}") from None
    return ask(None), None


def name_in_headers(source: Source, user: User | None) -> User | None:
    """Have the source's headers name this user, with each value that they have. Returns the user, if any does."""
    values: identity.Values = {}
    for kind in Headers.of(source).kinds:
        with contextlib.suppress(Refusal):
            values |= identity.checked(user, [kind])
    source.caller = values
    if values:
        return user
    return None


def as_in_a_call(source: Source, user: User | None, ask: Callable[[str | None], T]) -> T:
    """What `ask` gives with the credential of the user's calls, even if they are shut out. Raises `ToolError`."""
    setup = imported.setup_for(source)
    credential = setup.oauth or setup.user_key
    if credential is None:
        return with_secret(source, source.state, None, ask)[0]
    connection = None
    if user:
        connection = connections.usable(user.pk, credential)
    if connection is None:
        raise Unauthorized(f"The user has no credential for the source {source.pk}.")
    try:
        return _as_a_user(connection, credential, ask)
    except (provider.ProviderError, Refusal, encryption.EncryptionKeyError) as error:
        raise SourceUnavailable(f"Signing in to the source {source.pk} failed. {error}") from None


def register(source: Source) -> str | None:
    """Register a client at the accepted endpoints if one is needed, once for all processes. Returns any problem."""
    state = SourceState.objects.filter(pk=source.pk).first()
    if not (state and state.sign_in and source.auth == Auth.OAUTH) or source.client_id:
        return None
    known, back = source_setup.registered_client(state), page_url("oauth_callback")
    if known and known["redirect_uri"] == back and not 0 < known["expires_at"] < time.time():
        return None
    url = state.sign_in.get("registration_url")
    if not url:
        return f"It doesn't let clients register themselves. Make one there that redirects to {back}, and enter its id."
    offered = state.sign_in.get("client_auth") or ["client_secret_basic"]
    method = next((each for each in ("none", "client_secret_basic") if each in offered), "client_secret_post")
    metadata = {
        "client_name": "Exulu Platform",
        "redirect_uris": [back],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "application_type": _application_type(back),
        "token_endpoint_auth_method": method,
    }
    try:
        made = provider.Client(OAuthConfig(source.pk, url, url, "", None)).register(url, metadata)
    except provider.ProviderError as error:
        return f"Registering as its OAuth client failed. {error}"
    expires_at = made.get("client_secret_expires_at")
    if not isinstance(expires_at, int):
        expires_at = 0
    client = {
        "id": made["client_id"],
        "secret": made.get("client_secret") or None,
        "auth": str(made.get("token_endpoint_auth_method") or method),
        "expires_at": expires_at,
        "at": url,
        "redirect_uri": back,
    }
    unchanged = SourceState.objects.filter(pk=source.pk, stamp=state.stamp, ciphertext=state.ciphertext)
    unchanged.update(ciphertext=encryption.encrypt(plain_json.dumps(client)), stamp=uuid.uuid4())
    return None


def _application_type(redirect_uri: str) -> str:
    """An OpenID provider lets only a native client redirect to the user's own machine."""
    if urlsplit(redirect_uri).hostname in ("localhost", "127.0.0.1", "::1"):
        return "native"
    return "web"


def _value(variable: Variable) -> str:
    value = variable.value.strip()
    if not value:
        raise SourceUnavailable(f"The variable {variable.name!r}, which holds the key, has no value.")
    return value


def _as_the_source(source: Source, client: OAuthConfig, ask: Callable[[str | None], T]) -> T:
    if source._state.adding:  # It is only being tried, and its variable may not be stored yet either.
        secret = None
        if source.client_secret:
            secret = _value(source.client_secret)
        client = dataclasses.replace(client, client_secret=secret)
        return ask(provider.Client(client).own_token().access_token)
    token = source_tokens.fresh(source.pk, client)
    try:
        return ask(token)
    except Unauthorized:
        return ask(source_tokens.fresh(source.pk, client, rejected=token))


def _as_a_user(connection: Connection, credential: Credential, ask: Callable[[str | None], T]) -> T:
    kind = kinds.of(credential)
    try:
        connection = kind.fresh(connection, credential, rejected=False)
        try:
            return ask(connection.tokens()["access_token"])
        except Unauthorized:
            return ask(kind.fresh(connection, credential, rejected=True).tokens()["access_token"])
    except refresh.NeedsConsent:
        raise Unauthorized("The source rejected the credential.") from None
