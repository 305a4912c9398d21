"""Refreshes OAuth tokens. A lease lets one process do so at a time, since a refresh token may work only once."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from tools_app.credentials import connections, provider
from tools_app.definition.oauth import OAuthConfig
from tools_app.models import Connection
from tools_app.runtime import database

LEASE = timedelta(seconds=3 * provider.TIMEOUT_SECONDS)
MARGIN = timedelta(seconds=60)


class NeedsConsent(Exception):
    """The connection has ended, or lacks a scope."""

    def __init__(self, scopes: Sequence[str] = ()) -> None:
        self.scopes = scopes  # Those that the service has asked for, beyond what the tool declares.


def fresh(connection: Connection, config: OAuthConfig, *, rejected: bool = False) -> Connection:
    """The connection with a token that should work: another one, if its present one was `rejected`.

    Raises `NeedsConsent`, or `ProviderError` for trouble that leaves the connection as it is.
    """
    first, deadline = connection.version, timezone.now() + LEASE + timedelta(seconds=5)
    while connection.version == first and (rejected or _is_due(connection)):
        can_serve = not rejected and not _has_expired(connection)
        if not connection.tokens()["refresh_token"]:
            if can_serve:
                break
            connections.end(connection, "The token no longer works, and there is no refresh token.")
        elif lease := _take_lease(connection):
            try:
                _refresh(connection, config, lease)
            except provider.ProviderError:
                if can_serve and not _has_expired(connection):  # The token may have expired during the failed attempt.
                    break
                raise
        elif timezone.now() > deadline:
            raise provider.ProviderError(f"Renewing the token from {config.provider} is taking too long.")
        else:
            database.release()
            time.sleep(0.05)
        latest = Connection.objects.filter(pk=connection.pk).first()
        if not latest:
            raise NeedsConsent
        connection = latest
    if not connections.serves(connection, config):
        raise NeedsConsent
    return connection


def _has_expired(connection: Connection) -> bool:
    return connection.expires_at is not None and connection.expires_at <= timezone.now()


def _is_due(connection: Connection) -> bool:
    end = connection.expires_at
    if end is None:
        return False
    return _has_expired(connection) or end - timezone.now() < min(MARGIN, (end - connection.renewed_at) / 2)


def _take_lease(connection: Connection) -> datetime | None:
    now = timezone.now()
    free = Connection.objects.filter(Q(lease_until=None) | Q(lease_until__lt=now), pk=connection.pk)
    if free.filter(version=connection.version).update(lease_until=now + LEASE):
        return now + LEASE
    return None


def _refresh(connection: Connection, config: OAuthConfig, lease: datetime) -> None:
    unchanged, tokens = Connection.objects.filter(pk=connection.pk, version=connection.version), connection.tokens()
    try:
        grant = provider.Client(config).refresh(tokens["refresh_token"], held=connection.scopes)
    except provider.Refused as error:
        connections.end(connection, str(error))
        return
    except Exception as error:
        unchanged.filter(lease_until=lease).update(lease_until=None, last_error=str(error))
        raise
    # The old refresh token may be spent, so this must not be lost to a short outage.
    fields = {**connections.fields_of(grant, tokens), "version": connection.version + 1}
    database.persistently(lambda: unchanged.update(**fields), seconds=LEASE.total_seconds())
