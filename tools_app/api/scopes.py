"""The classes that django-oauth-toolkit must be given in the setting `OAUTH2_PROVIDER`."""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauth2_provider.scopes import BaseScopes, get_scopes_backend
from oauthlib.oauth2 import InvalidGrantError
from oauthlib.oauth2.rfc6749.utils import scope_to_list

from tools_app.definition import config
from tools_app.people import application_users, scopes, tokens
from tools_app.people.sign_on import people

# Clients ask any server for these. Every sign-in gets a refresh token anyway, and we give out no profiles.
CUSTOMARY_SCOPES = ("offline_access", "openid", "profile", "email")
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class GrantedScopes(BaseScopes):  # type: ignore[misc]
    """Offers an application those of our scopes that it was granted, and any that the project's settings list."""

    def get_all_scopes(self) -> dict[str, str]:
        return {**scopes.DESCRIPTIONS, **_projects("SCOPES", {})}

    def get_available_scopes(self, application: Any = None, *args: Any, **kwargs: Any) -> list[str]:
        if scopes.is_made_by_an_admin(application):
            projects = _projects("SCOPES", {})
        else:
            projects = ()
        return [*scopes.granted_to(application), *projects]

    def get_default_scopes(self, application: Any = None, *args: Any, **kwargs: Any) -> list[str]:
        registered_itself = application is not None and not scopes.is_made_by_an_admin(application)
        if registered_itself:
            return list(scopes.DEFAULT)
        return [*scopes.DEFAULT, *_projects("DEFAULT_SCOPES", ())]


class Validator(OAuth2Validator):  # type: ignore[misc]
    def validate_redirect_uri(self, client_id: str, redirect_uri: str, request: Any, *args: Any, **kwargs: Any) -> bool:
        is_registered = super().validate_redirect_uri
        return _is_private(redirect_uri) and any(
            is_registered(client_id, each, request, *args, **kwargs) for each in _spellings(redirect_uri)
        )

    def get_default_redirect_uri(self, client_id: str, request: Any, *args: Any, **kwargs: Any) -> str | None:
        redirect_uri: str = super().get_default_redirect_uri(client_id, request, *args, **kwargs)
        return redirect_uri if _is_private(redirect_uri) else None

    def validate_scopes(
        self, client_id: str, scopes: list[str], client: Any, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        """oauthlib grants whatever `request.scopes` holds afterwards."""
        request.scopes = _in_earnest(scopes, client, request) or self.get_default_scopes(client_id, request)
        return bool(super().validate_scopes(client_id, request.scopes, client, request, *args, **kwargs))

    def is_within_original_scope(
        self, request_scopes: list[str], refresh_token: str, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        """When a client refreshes, it may repeat the scopes that it first asked for, with those that we left out."""
        original = scope_to_list(self.get_original_scopes(refresh_token, request))
        request.scopes = _in_earnest(request_scopes, request.client, request) or original
        return set(request.scopes) <= set(original)

    def validate_refresh_token(self, refresh_token: str, client: Any, request: Any, *args: Any, **kwargs: Any) -> bool:
        """The toolkit would go on refreshing for a deactivated user."""
        valid = super().validate_refresh_token(refresh_token, client, request, *args, **kwargs)
        if valid and people.has_lapsed(request.user):
            raise InvalidGrantError(people.why_lapsed(request.user), request=request)
        return bool(valid and request.user.is_active)

    def validate_user(self, *args: Any, **kwargs: Any) -> bool:
        """This is the password grant, which a project may have left on."""
        return config.current().password_login and bool(super().validate_user(*args, **kwargs))

    def save_bearer_token(self, token: Any, request: Any, *args: Any, **kwargs: Any) -> None:
        """An application's own token names its service user, which saves a query on each call."""
        super().save_bearer_token(token, request, *args, **kwargs)
        if request.user is None and set(token["scope"].split()) <= set(scopes.DESCRIPTIONS):
            stored = tokens.find(token["access_token"])
            type(stored).objects.filter(pk=stored.pk).update(user=application_users.user_of(request.client))


def _projects(name: str, default: Any) -> Any:
    """What the project itself has set. The toolkit's settings object would add its default scopes."""
    return getattr(settings, "OAUTH2_PROVIDER", {}).get(name, default)


def _in_earnest(asked: list[str], client: Any, request: Any) -> list[str]:
    """The scopes that were asked for, without the customary ones, unless the project offers those to this client."""
    offered = get_scopes_backend().get_available_scopes(application=client, request=request)
    return [scope for scope in asked if scope and (scope in offered or scope not in CUSTOMARY_SCOPES)]


def _spellings(redirect_uri: str) -> list[str]:
    """Some clients register http://127.0.0.1:33418 and then send it with a slash, which is the same address."""
    url = urlsplit(redirect_uri)
    root = f"http://{url.netloc}"
    if url.hostname in LOOPBACK_HOSTS and redirect_uri in (root, f"{root}/"):
        return [root, f"{root}/"]
    return [redirect_uri]


def _is_private(redirect_uri: str) -> bool:
    """Whether a code is safe on its way there. A site on https allows plain http only to the user's own machine."""
    url = urlsplit(redirect_uri)
    is_exposed = url.scheme == "http" and url.hostname not in LOOPBACK_HOSTS
    return not (is_exposed and config.current().public_url.startswith("https:"))
