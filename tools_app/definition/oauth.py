"""What a tool declares and gets when it acts with its user's account at another service."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import parse_qs, urlsplit

from tools_app.definition.providers import PRESETS, Quirks

_SET_BY_US = {"state", "redirect_uri", "client_id", "response_type", "scope", "code_challenge", "code_challenge_method"}


class TokenRejected(Exception):
    """Raise it when the service answers 401 before the tool has done anything.

    The token is refreshed and the tool tried once more. If that fails too, the user is asked for consent again.
    With a `UserKey`, the user is asked for the key again.
    """


@dataclass(frozen=True)
class Variable:
    """Names a variable that an admin keeps, in place of a literal client id or secret."""

    name: str


@dataclass(frozen=True)
class OAuthToken:
    """What a tool gets as `ctx.oauth`. `extra` holds what else the provider said, such as an `instance_url`."""

    access_token: str = field(repr=False)
    expires_at: datetime | None = None
    scopes: Sequence[str] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)


class _Preset:
    """`OAuthConfig.google(client_id=..., client_secret=..., scopes=[...])`. Any other option overrides the preset."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type[OAuthConfig]) -> Callable[..., OAuthConfig]:
        def make(**options: Any) -> OAuthConfig:
            preset = PRESETS[self.name]
            extra = {**preset.get("extra_auth_params", {}), **options.get("extra_auth_params", {})}
            return owner(**{"provider": self.name, **preset, **options, "extra_auth_params": extra})

        return make


@dataclass(frozen=True)
class OAuthConfig:
    """The authorization-code flow with one provider. Tools that name the same `provider` share a connection."""

    provider: str
    authorization_url: str
    token_url: str
    client_id: str | Variable
    client_secret: str | Variable | None = field(repr=False)
    scopes: Sequence[str] = ()
    pkce: bool = True
    extra_auth_params: Mapping[str, str] = field(default_factory=dict)
    revocation_url: str | None = None
    quirks: Quirks = field(default_factory=Quirks)
    issuer: str | None = None
    resource: str | None = None  # The service that the token is for, which some providers must be told (RFC 8707).
    # Stored tokens are used only while this stays the same. A source sets it from its address.
    bound_to: str = field(default="", kw_only=True, repr=False)

    google: ClassVar = _Preset()
    microsoft: ClassVar = _Preset()
    github: ClassVar = _Preset()
    slack: ClassVar = _Preset()
    atlassian: ClassVar = _Preset()
    notion: ClassVar = _Preset()
    salesforce: ClassVar = _Preset()
    hubspot: ClassVar = _Preset()
    linear: ClassVar = _Preset()

    @property
    def variable_names(self) -> list[str]:
        return [each.name for each in (self.client_id, self.client_secret) if isinstance(each, Variable)]

    def differs_from(self, other: object) -> list[str]:
        """The options on which two tools of one provider must agree, and don't."""
        if not isinstance(other, OAuthConfig):
            return ["kind of credential"]
        mine = vars(replace(self, scopes=other.scopes, extra_auth_params=other.extra_auth_params))
        return [name for name, value in mine.items() if value != getattr(other, name)]

    def problems(self) -> Iterator[str]:
        yield from provider_problems(self.provider)
        optional = [name for name in ("revocation_url", "issuer") if getattr(self, name)]
        for name in ("authorization_url", "token_url", *optional):
            if not is_safe_url(getattr(self, name)):
                yield f"{name} must be an https URL (or http on this machine), with no fragment."
        names = ["client_id"]
        if self.client_secret is not None:
            names.append("client_secret")
        for name in names:
            value = getattr(self, name)
            if isinstance(value, Variable):
                value = value.name
            if not isinstance(value, str) or not value.strip():
                yield f"{name} is empty. Give it as text, or as Variable('name') for an admin to fill in."
        if self.client_secret is None and not self.pkce:
            yield "needs a client_secret or pkce=True."
        if not isinstance(self.scopes, list | tuple) or not all(_is_scope(each) for each in self.scopes):
            yield "scopes must be a list, with one scope in each item."
        if not isinstance(self.quirks, Quirks):
            yield "quirks must be a Quirks(...)."
        elif not isinstance(self.extra_auth_params, Mapping):
            yield "extra_auth_params must be a dict."
        else:
            given = {*self.extra_auth_params, *parse_qs(urlsplit(self.authorization_url).query)}
            taken = given & {*_SET_BY_US, self.quirks.scope_param}
            if taken:
                problem = f"can't set {min(taken)!r}, which the platform sets."
                yield f"{problem} Take it out of extra_auth_params or the URL."


def provider_problems(name: object) -> Iterator[str]:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        yield "provider must be a name of up to 64 letters, digits, '_', '.' and '-'."
    elif name == "confirm":
        yield "provider can't be 'confirm', which names a route. Choose another name."


def _is_scope(scope: object) -> bool:
    return isinstance(scope, str) and re.fullmatch(r"[^\s,]+", scope) is not None


def is_safe_url(url: object) -> bool:
    if not isinstance(url, str):
        return False
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    if not parts.hostname or parts.fragment:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1"))
