"""Finding, storing and ending connections."""

import logging
from datetime import timedelta
from typing import Any

from django.db.models import F
from django.utils import timezone

from tools_app import catalog
from tools_app.credentials import provider, scopes
from tools_app.definition import plain_json
from tools_app.definition.errors import Conflict
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.tool import Credential
from tools_app.models import Connection, encryption
from tools_app.runtime import database

logger = logging.getLogger(__name__)


def config_of(name: str) -> OAuthConfig | None:
    """The configuration of the OAuth provider with this name, or None if no tool or source has it."""
    credential = catalog.credential_named(name)
    if isinstance(credential, OAuthConfig):
        return credential
    return None


def active(user_id: Any, name: str) -> Connection | None:
    found = Connection.objects.filter(user=user_id, provider=name)
    return next((connection for connection in found if connection.is_active), None)


def usable(user_id: Any, credential: Credential) -> Connection | None:
    """The user's connection, if it was made for this credential and has the scopes that it needs."""
    connection = active(user_id, credential.provider)
    if connection and serves(connection, credential):
        return connection
    return None


def serves(connection: Connection, credential: Credential) -> bool:
    lacks_scopes = isinstance(credential, OAuthConfig) and scopes.missing(credential, connection.scopes)
    return connection.is_active and connection.bound_to == credential.bound_to and not lacks_scopes


def store(user_id: Any, name: str, grant: provider.Grant, *, bound_to: str = "") -> None:
    """Store the tokens of a new consent. They replace those of any refresh that is under way."""
    fields = {**fields_of(grant, {}), "bound_to": bound_to}
    changes = {**fields, "version": F("version") + 1, "created_at": timezone.now()}
    Connection.objects.update_or_create(user_id=user_id, provider=name, defaults=changes, create_defaults=fields)


def fields_of(grant: provider.Grant, old: dict[str, Any]) -> dict[str, Any]:
    """The row's fields for a grant. What its reply left out is kept from the `old` tokens."""
    tokens = {
        "access_token": grant.access_token,
        "refresh_token": grant.refresh_token or old.get("refresh_token"),
        "extra": {**old.get("extra", {}), **grant.extra},
    }
    now = timezone.now()
    expires_at = None
    if grant.lifetime:
        expires_at = now + timedelta(seconds=grant.lifetime)
    return {
        "ciphertext": encryption.encrypt(plain_json.dumps(tokens)),
        "scopes": grant.scopes,
        "expires_at": expires_at,
        "renewed_at": now,
        "lease_until": None,
        "last_error": "",
    }


def end(connection: Connection, why: str) -> bool:
    """Forget tokens that are dead, unless they were replaced meanwhile."""
    same = Connection.objects.filter(pk=connection.pk, version=connection.version)
    return bool(same.update(ciphertext="", version=connection.version + 1, lease_until=None, last_error=why))


def disconnect(connection: Connection) -> None:
    """Delete the tokens, then ask the provider to revoke them. They stay deleted even if the provider fails."""
    Connection.objects.filter(pk=connection.pk).delete()
    database.after_commit(lambda: revoke(connection))  # No lock is held while the provider takes its time.


def revoke(connection: Connection) -> bool:
    """Ask the provider to end the tokens, if it offers that. Returns whether it has."""
    config = None
    if connection.is_active:
        config = config_of(connection.provider)
    if not (config and config.revocation_url and config.bound_to == connection.bound_to):
        return False
    try:
        provider.Client(config).revoke(connection.tokens())
    except (provider.ProviderError, Conflict, encryption.EncryptionKeyError) as error:
        logger.warning("Connection %s at %s was not revoked: %s", connection.pk, connection.provider, error)
        return False
    return True
