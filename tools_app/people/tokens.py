"""Bearer tokens: ours, which django-oauth-toolkit keeps, and the sign-on provider's."""

import functools
import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import models
from django.http import HttpRequest
from django.utils import timezone
from oauth2_provider.models import AbstractRefreshToken, get_access_token_model, revoke_access_token, set_token_value

from tools_app.credentials.provider import ProviderError
from tools_app.definition import config
from tools_app.definition.errors import Conflict, Forbidden, Refusal, Unauthenticated, Unavailable
from tools_app.models import ApplicationUser, TokenName, changes
from tools_app.models.changes import Action
from tools_app.models.fields import User
from tools_app.people import application_users, applications, standing
from tools_app.people import scopes as scope_names
from tools_app.people.sign_on import people, setup, statements
from tools_app.runtime import compiled

MAX_ID_CHARS = 255
ACTIVE = "Active"
_NOT_VALID = "The token is unknown, has expired or been revoked, or is for another address."

# Every request reads a token, and each column costs. If a project's own model needs one of these, Django fetches it.
_UNREAD = ("token", "token_checksum", "source_refresh_token", "id_token", "created", "updated")
_UNREAD_OF_AN_APPLICATION = (
    *("user", "client_secret", "hash_client_secret", "algorithm", "skip_authorization", "created", "updated"),
    *("redirect_uris", "post_logout_redirect_uris", "allowed_origins"),
)


@dataclass(frozen=True)
class Caller:
    """A user, and what the token or session that they came with allows."""

    user: User
    scopes: frozenset[str]

    @classmethod
    def of(cls, who: "Caller | User") -> "Caller":
        """A user by themselves is a person who is signed in, and who may do all that our own pages offer."""
        if isinstance(who, Caller):
            return who
        return cls(who, frozenset({*scope_names.DEFAULT, scope_names.APPROVE}))

    def __post_init__(self) -> None:
        """An application vouches for its own users, so it could take the permissions of any of them."""
        if scope_names.CONFIGURE in self.scopes:
            owner = ApplicationUser.of(self.user)
            if owner and owner.external_id:
                object.__setattr__(self, "scopes", self.scopes - {scope_names.CONFIGURE})

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"This needs a token with the scope {scope}.", code="insufficient_scope")


def issue(user: User, *, scopes: Iterable[str] = scope_names.DEFAULT, days: float = 30, name: str = "") -> str:
    """Make a token for `user` that belongs to no application."""
    return _issue(user, None, scopes, timedelta(days=days), name)


def issue_for_agent(user: User, application: Any, agent_id: str, *, scopes: Iterable[str], seconds: int) -> str:
    """Make a token for one of an application's own users, which is good for one agent alone."""
    return _issue(user, application, [*scopes, f"{scope_names.FOR_AGENT}{agent_id}"], timedelta(seconds=seconds))


def _issue(user: User, application: Any, scopes: Iterable[str], lifetime: timedelta, name: str = "") -> str:
    text = secrets.token_urlsafe(32)
    token = get_access_token_model()(user=user, application=application, scope=" ".join(scopes))
    token.expires = timezone.now() + lifetime
    set_token_value(token, text)
    with changes.making(changes.current_user()):
        token.save()
        if name:
            TokenName.objects.create(token=token, name=name)
        facts = {**_facts(token), "scope": token.scope.split(), "expires": token.expires.isoformat(timespec="seconds")}
        changes.note(token, Action.CREATED, {field: [None, value] for field, value in facts.items()})
    return text


def revoke(token: Any) -> None:
    """End an access token and its refresh token, given either of them."""
    with changes.making(changes.current_user()):
        changes.note(token, Action.DELETED, {field: [value, None] for field, value in _facts(token).items()})
        if isinstance(token, AbstractRefreshToken):
            token.revoke()  # The row stays, so that the toolkit notices if the token is tried again.
        else:
            revoke_access_token(token)


def _facts(token: Any) -> dict[str, Any]:
    """Whose token it is, for the record."""
    facts = {}
    if token.user:
        facts["user"] = token.user.get_username()
    if token.application:
        facts["application"] = str(token.application)
    return facts


def state_of(token: Any) -> str:
    """`ACTIVE` if the token would be accepted now, or else a few words that say why not."""
    if token.is_expired():
        return "Expired"
    if token.application and not token.application.is_usable(None):
        return "Application switched off"
    user = _holder(token)
    if user and not user.is_active:
        return "User deactivated"
    if user and people.has_lapsed(user):
        return "Must sign in again"
    if user and scope_names.FOR_AGENT in token.scope:
        try:
            standing.require_application(user)
        except Forbidden:
            return "Application switched off"
    return ACTIVE


def caller_of(request: HttpRequest) -> Caller | None:
    """Who sent the request, or None if it has no token. Nothing is cached, so a revoked token stops at once."""
    header, external_id = request.META.get("HTTP_AUTHORIZATION"), request.META.get("HTTP_EXULU_USER")
    if not header and external_id is None:
        return None
    scheme, _, text = (header or "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("The Authorization header must be: Bearer <token>")
    text = text.strip()
    token = find(text)
    if token is None and config.current().oidc_audience and text.count(".") == 2:
        caller = _vouched_for(text)
        if external_id is None:
            return caller
        return _delegated(caller, None, external_id)
    if token is None:
        raise Unauthenticated(_NOT_VALID)
    try:
        caller = _bearer_of(token, request)
        if external_id is None:
            return caller
        return _delegated(caller, token.application, external_id)
    except Refusal as refusal:
        refusal.user = refusal.user or _holder(token)
        raise


def _holder(token: Any) -> User | None:
    if token.user or not token.application:
        return token.user
    return applications.service_user(token.application)


def _bearer_of(token: Any, request: HttpRequest) -> Caller:
    if token.is_expired():
        raise Unauthenticated(_NOT_VALID, true_reason="The token has expired.")
    if not _is_meant_for(token, request):
        raise Unauthenticated(_NOT_VALID, true_reason="The token is for another address.")
    application, scopes = token.application, frozenset(token.scope.split())
    if application is not None:
        if not application.is_usable(None):
            raise Unauthenticated("The token's application is switched off.")
        scopes &= frozenset(scope_names.granted_to(application))  # A grant taken back ends with the next request.
    user = token.user
    if user is None and scope_names.is_made_by_an_admin(application):  # Strangers can't make users by registering.
        user = application_users.user_of(application)
    caller = Caller(_active(user), scopes)
    _confine(caller.user, token)
    return caller


def _confine(user: User, token: Any) -> None:
    """A token for one agent works only while its application could act for the user."""
    named = [each for each in token.scope.split() if each.startswith(scope_names.FOR_AGENT)]
    owner = ApplicationUser.of(user)
    if not (named and owner):
        return
    try:
        standing.require_application(user)
    except Forbidden as refusal:
        raise Unauthenticated(refusal.detail) from None
    owner.only_agent = named[0].removeprefix(scope_names.FOR_AGENT)


def _vouched_for(access_token: str) -> Caller:
    try:
        statement, scopes = statements.from_access_token(access_token)
        return Caller(_active(people.bearer_of(statement)), scopes)
    except Conflict as refusal:
        raise Unauthenticated(refusal.detail) from None
    except ProviderError as error:
        raise Unavailable(f"The token can't be checked just now. {error}", retry_after=10) from None


def _delegated(caller: Caller, application: Any, header: str) -> Caller:
    caller.require(scope_names.DELEGATE)
    owner = ApplicationUser.of(caller.user)
    if application is None or owner is None or owner.external_id or owner.application_id != application.pk:
        raise Forbidden("Exulu-User needs an application's own token, from the client credentials grant.")
    sent = header.encode("latin-1", "replace").decode(errors="replace")  # WSGI reads bytes as Latin-1.
    return Caller(_active(application_users.user_of(application, checked_id(sent, "Exulu-User"))), caller.scopes)


def checked_id(sent: str, what: str) -> str:
    """An application's id for one of its users. Raises `Refusal`."""
    external_id = sent.strip()
    if not (0 < len(external_id) <= MAX_ID_CHARS and external_id.isprintable()) or "\ufffd" in external_id:
        raise Refusal(f"{what} must be an id of 1 to {MAX_ID_CHARS} printable characters, in UTF-8.")
    return external_id


def _active(user: User | None) -> User:
    if user is None or not user.is_active:
        refusal = Unauthenticated("The token's user is not active.", true_reason="The user is deactivated.")
    elif people.has_lapsed(user):
        refusal = Unauthenticated(people.why_lapsed(user))
    else:
        return user
    refusal.user = user
    raise refusal


def _is_meant_for(token: Any, request: HttpRequest) -> bool:
    """Whether the token may be used at this address.

    A token can be bound to one (RFC 8707). We accept our public URL, and the host that the request names.
    """
    if token.allows_audience(config.current().public_url + request.path):
        return True
    return bool(token.allows_audience(request.build_absolute_uri(request.path)))


def find(text: str) -> Any:
    checksum = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return _by_checksum(with_identity=setup.is_on()).first(checksum=checksum)


@functools.cache
def _by_checksum(*, with_identity: bool) -> compiled.Select:
    tokens = get_access_token_model().objects.select_related("user__exulu_owner", "application__exulu_grant")
    if with_identity:
        tokens = tokens.select_related("user__exulu_identity")
    tokens = tokens.defer(*_UNREAD, *(f"application__{name}" for name in _UNREAD_OF_AN_APPLICATION))
    return compiled.Select(tokens.filter(token_checksum=compiled.Placeholder("checksum", models.CharField())))
