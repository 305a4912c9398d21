"""Extends django-oauth-toolkit in the four places where it turns real clients away and offers no setting.

A project mounts the toolkit's own views, and may have its own application model and metadata fetcher. Subclasses of
ours would never be used there, so we wrap the toolkit's functions in place. tests/tools_app/mcp/test_sign_in.py fails
if a newer version moves one of them.
"""

import functools
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from oauth2_provider import cimd, oauth2_backends
from oauth2_provider.models import AbstractApplication, get_application_model
from oauth2_provider.settings import oauth2_settings
from oauth2_provider.views import base, dynamic_client_registration

from tools_app.api import registration
from tools_app.definition import config
from tools_app.people import scopes


@functools.cache
def extend() -> None:
    """Wrap the functions. Calling this again does nothing."""
    _wrap(dynamic_client_registration, "_build_application_kwargs", _read_registration)
    _wrap(cimd, "_build_application_kwargs", _read_metadata_document)
    _wrap(AbstractApplication, "get_allowed_schemes", _allowed_schemes)
    _wrap(base.BaseAuthorizationView, "redirect", _redirect)


def _wrap(owner: object, name: str, ours: Callable[..., Any]) -> None:
    """Replace a function with `ours`, which gets the original as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: ours(original, *args, **kwargs)))


def _read_registration(original: Callable[..., Any], data: dict[str, Any]) -> Any:
    if config.current().mcp:
        data = registration.narrowed(data, registration.AUTH_METHODS)
    return original(data)


def _read_metadata_document(original: Callable[..., Any], metadata: dict[str, Any]) -> Any:
    """A client that only publishes a document has shared no secret with us, so it can only be a public one."""
    if config.current().mcp:
        metadata = registration.narrowed(metadata, ["none"])
    return original(metadata)


def _allowed_schemes(original: Callable[..., list[str]], application: Any) -> list[str]:
    """A client that registered itself may use its own schemes, unless the project has listed the ones that it takes."""
    is_listed = "ALLOWED_REDIRECT_URI_SCHEMES" in getattr(settings, "OAUTH2_PROVIDER", {})
    if is_listed or scopes.is_made_by_an_admin(application) or not config.current().mcp:
        return original(application)
    return [*original(application), *registration.app_schemes(application.redirect_uris.split())]


def _redirect(original: Callable[..., HttpResponse], view: Any, redirect_to: str, application: Any) -> HttpResponse:
    """The toolkit sends a denial or an error without `iss` (RFC 9207), and some errors only to http and https."""
    if oauth2_settings.COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS:
        issuer = oauth2_settings.oauth2_authorization_server_issuer(view.request)
        redirect_to = oauth2_backends._add_iss_to_redirect(redirect_to, issuer)
    if application is None:
        application = get_application_model().objects.filter(client_id=view.request.GET.get("client_id")).first()
    return original(view, redirect_to, application)
