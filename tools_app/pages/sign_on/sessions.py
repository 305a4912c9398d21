"""Beginning a session without a password, and ending those that no longer count."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.module_loading import import_string

from tools_app.definition import config
from tools_app.models.fields import User
from tools_app.pages.base import notice, open_page
from tools_app.people.sign_on import people, setup

LINK_HOURS = 4
_HOW = "exulu_signed_in_by"  # It holds the primary key of the identity, or `_BY_LINK`. A password leaves nothing here.
_BY_LINK = "link"
_PASSWORD_PAGES = ("password_change", "password_reset", "admin_password_reset", "auth_user_password_change")


def begin(request: HttpRequest, user: User, *, by_link: bool = False) -> None:
    paths = settings.AUTHENTICATION_BACKENDS
    backend = next((path for path in paths if issubclass(import_string(path), ModelBackend)), paths[-1])
    auth.login(request, user, backend)
    request.session[_HOW] = _BY_LINK if by_link else user.exulu_identity.pk
    request.session.set_expiry(timezone.now() + timedelta(hours=LINK_HOURS) if by_link else None)


class Guard:
    """Middleware that ends lapsed sessions. With passwords off, it also takes the place of each page that wants one."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if setup.is_on() and settings.SESSION_COOKIE_NAME in request.COOKIES:
            reason = _why_void(request)
            if reason:
                auth.logout(request)
                messages.warning(request, f"{reason} Please use single sign-on.")
        return self.get_response(request)

    def process_view(self, request: HttpRequest, *args: Any) -> Any:
        if config.current().password_login:
            return None
        name = (request.resolver_match and request.resolver_match.url_name) or ""
        if name == "login":
            return _login_page(request)
        if name.startswith(_PASSWORD_PAGES):
            return notice(request, "No passwords here", "Everybody signs in through single sign-on.", status=404)
        return None


def _why_void(request: HttpRequest) -> str:
    if not request.user.is_authenticated:
        return ""
    how = request.session.get(_HOW)
    if how == _BY_LINK:
        return ""
    if how is None and not config.current().password_login:
        return "Passwords are no longer used here."
    if how is not None and how != getattr(people.identity_of(request.user), "pk", None):
        return "Your account was unlinked from the provider."
    if people.is_outside_the_domains(request.user):
        return "The provider has yet to confirm that your account belongs to a domain that may sign in here."
    if people.has_lapsed(request.user):
        return f"You last signed in at the provider more than {config.current().oidc_max_days} days ago."
    return ""


@open_page
def _login_page(request: HttpRequest) -> HttpResponse:
    """It waits for a click. Going on by itself would sign somebody straight back in who has just signed out."""
    return render(request, "tools_app/sign_on_login.html", status=403 if request.method == "POST" else 200)
