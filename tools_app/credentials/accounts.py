"""A user's account at an OAuth provider, as a kind of credential."""

from typing import Any

from tools_app.credentials import provider, refresh
from tools_app.definition.errors import Conflict
from tools_app.definition.oauth import OAuthConfig, OAuthToken
from tools_app.models import ApplicationUser, Connection
from tools_app.models.fields import User


def require_askable(credential: OAuthConfig, user: User) -> None:
    provider.Client(credential)
    owner = ApplicationUser.of(user)
    if owner and not owner.consent_return_url:
        detail = "The application needs a consent return URL before its users can connect accounts."
        raise Conflict(f"{detail} An administrator must set that.", code="not_configured")


def fresh(connection: Connection, credential: OAuthConfig, *, rejected: bool) -> Connection:
    return refresh.fresh(connection, credential, rejected=rejected)


def for_context(connection: Connection, tokens: dict[str, Any]) -> dict[str, Any]:
    return {"oauth": OAuthToken(tokens["access_token"], connection.expires_at, connection.scopes, tokens["extra"])}


def question(credential: OAuthConfig) -> None:
    return None
