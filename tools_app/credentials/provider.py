"""Every request that we send to an OAuth provider, and the checks on its replies. It is a thin layer over Authlib."""

import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote

from authlib.common.urls import url_encode
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tools_app.credentials import scopes
from tools_app.definition import oauth, plain_json
from tools_app.definition.errors import Conflict
from tools_app.definition.oauth import OAuthConfig
from tools_app.models import Variable
from tools_app.models.encryption import EncryptionKeyError
from tools_app.runtime import addresses, http, masking

TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 2**20
MAX_LIFETIME = 10 * 365 * 86400

ERROR_FIELDS = ("error", "error_description", "message")
# Many providers report a dead refresh token under a general code such as `invalid_request`, and say the rest in words.
DEAD_REFRESH_TOKEN = re.compile(
    r"\b(invalid|expired|revoked|unknown) refresh token\b"
    r"|\brefresh token( (is|was|has|been|already))* (invalid|expired|revoked|used|not found|(not|no longer) valid)\b"
)


class ProviderError(Exception):
    """A request to the provider failed. The message holds no secret."""


class Refused(ProviderError):
    """The provider has definitely refused the code or the refresh token, so trying again won't help."""


@dataclass(frozen=True, kw_only=True)
class Grant:
    """A token reply that has been checked."""

    access_token: str = field(repr=False)
    refresh_token: str | None = field(default=None, repr=False)
    lifetime: float | None = None
    scopes: list[str]
    extra: dict[str, Any] = field(default_factory=dict)


class Client:
    """Our client at one provider. Making one raises `Conflict` while an admin has yet to fill in its variables."""

    def __init__(self, config: OAuthConfig) -> None:
        self.config = config
        self.quirks = config.quirks
        self._id = _value(config.client_id, config) or ""
        self._secret = _value(config.client_secret, config)
        self._resource = {}
        if config.resource:
            self._resource["resource"] = config.resource

    def authorization_url(
        self, *, redirect_uri: str, asked: Sequence[str], state: str, verifier: str, extra: Mapping[str, str]
    ) -> str:
        params = {**extra, self.quirks.scope_param: self.quirks.scope_separator.join(asked) or None}
        params |= self._resource
        if self.config.pkce:
            params |= {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
        return str(
            prepare_grant_uri(self.config.authorization_url, self._id, "code", redirect_uri, state=state, **params)
        )

    def exchange(self, code: str, *, redirect_uri: str, verifier: str, asked: Sequence[str]) -> Grant:
        proof = {}
        if self.config.pkce:
            proof["code_verifier"] = verifier
        body = prepare_token_request(
            "authorization_code", redirect_uri=redirect_uri, code=code, **proof, **self._resource
        )
        reply = self._ask(body, code, verifier)
        if self.quirks.token_field:
            return self._grant(reply, reply.get(self.quirks.token_field), asked)
        return self._grant(reply, reply, asked)

    def refresh(self, refresh_token: str, *, held: Sequence[str]) -> Grant:
        body = prepare_token_request("refresh_token", refresh_token=refresh_token, **self._resource)
        reply = self._ask(body, refresh_token)
        if "access_token" in reply:
            return self._grant(reply, reply, held)
        return self._grant(reply, reply.get(self.quirks.token_field or ""), held)

    def own_token(self) -> Grant:
        """A token for the client itself, with no user behind it."""
        asked = self.config.scopes
        reply = self._ask(prepare_token_request("client_credentials", scope=list(asked) or None, **self._resource))
        return self._grant(reply, reply, asked)

    def register(self, url: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
        """Have the provider make a client for us (RFC 7591), and return what it says about that."""
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        reply = self._read(*send(self.config.provider, "POST", url, headers, json.dumps(metadata)))
        if not _is_token(reply.get("client_id")) or not _is_token(reply.get("client_secret") or "none"):
            raise ProviderError(f"The reply from {self.config.provider} holds no client id.")
        return reply

    def revoke(self, tokens: Mapping[str, Any]) -> None:
        if not self.config.revocation_url:
            return
        quirks = self.quirks
        kind = quirks.revokes
        if not tokens[kind]:
            kind = "access_token"
        fields = [(quirks.revocation_field, tokens[kind])]
        if quirks.revocation_hint:
            fields.append(("token_type_hint", kind))
        url = self.config.revocation_url.replace("{client_id}", quote(self._id, safe=""))
        auth = quirks.revocation_auth or quirks.client_auth
        status, text = self._send(quirks.revocation_method, url, url_encode(fields), quirks.revocation_format, auth)
        self._read(status, text, tokens[kind])

    def _ask(self, body: str, *secrets: str) -> dict[str, Any]:
        answer = self._send("POST", self.config.token_url, body, self.quirks.body_format, self.quirks.client_auth)
        return self._read(*answer, *secrets)

    def _read(self, status: int, text: str, *secrets: str) -> dict[str, Any]:
        try:
            reply = plain_json.loads(text)
        except ValueError:
            reply = dict(parse_qsl(text.strip()))
        if not isinstance(reply, dict):
            reply = {}
        if 200 <= status < 300 and not reply.get("error"):
            return reply
        words = " ".join(str(reply[name]) for name in ERROR_FIELDS if reply.get(name))
        said = quoted(masking.Mask([*secrets, self._secret or ""])(words))
        message = f"{self.config.provider} answered HTTP {status}."
        if said:
            message = f"{self.config.provider} said: {said}"
        is_temporary = status >= 500 or status in (408, 429)
        if not is_temporary and self._is_a_refusal(reply):
            raise Refused(message)
        raise ProviderError(message)

    def _is_a_refusal(self, reply: dict[str, Any]) -> bool:
        if any(each in reply.values() for each in self.quirks.refusals):
            return True
        sentences = (re.sub(r"[\W_]+", " ", str(reply.get(name, ""))[:1000]).lower() for name in ERROR_FIELDS)
        # `invalid_client` is about our own id or secret. An administrator can mend that without a new consent.
        return reply.get("error") != "invalid_client" and any(map(DEAD_REFRESH_TOKEN.search, sentences))

    def _grant(self, reply: dict[str, Any], token: object, asked: Sequence[str]) -> Grant:
        if not isinstance(token, dict) or not _is_token(token.get("access_token")):
            raise ProviderError(f"The reply from {self.config.provider} holds no access token.")
        kept = {name: reply[name] for name in self.quirks.keep if name in reply and plain_json.is_plain(reply[name])}
        refresh_token = token.get("refresh_token")
        if not _is_token(refresh_token):
            refresh_token = None
        return Grant(
            access_token=token["access_token"],
            refresh_token=refresh_token,
            lifetime=_lifetime(token.get("expires_in")),
            scopes=scopes.granted(self.config, token.get("scope"), asked),
            extra=kept,
        )

    def _send(self, method: str, url: str, body: str, body_format: str, auth: str) -> tuple[int, str]:
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/x-www-form-urlencoded",
            **self.quirks.headers,
        }
        auth_method = "none"
        if self._secret:
            auth_method = {"basic": "client_secret_basic", "body": "client_secret_post"}[auth]
        url, _, body = ClientAuth(self._id, self._secret, auth_method).prepare(method, url, headers, body)
        if body_format == "json":
            body = json.dumps(dict(parse_qsl(body)))
            headers["Content-Type"] = "application/json"
        return send(self.config.provider, method, url, headers, body)


def send(name: str, method: str, url: str, headers: dict[str, str], body: str) -> tuple[int, str]:
    """The status and text of a reply, within our limits of time and size. `name` is what errors call the provider."""
    try:
        reply = http.fetch(
            method, url, seconds=TIMEOUT_SECONDS, max_bytes=MAX_REPLY_BYTES, headers=headers, content=body
        )
    except addresses.Refused as error:
        raise ProviderError(str(error)) from None
    except http.TimedOut:
        raise ProviderError(f"{name} did not answer within {TIMEOUT_SECONDS} s.") from None
    except http.Failed as error:
        raise ProviderError(f"{name} could not be reached: {error}.") from None
    if reply.is_cut:
        raise ProviderError("The provider's reply is too large.")
    return reply.status, reply.text


def unset_variables(configs: Iterable[OAuthConfig]) -> set[str]:
    """The names of the variables that these clients need and that hold no usable value. It makes one query at most."""
    names = {name for config in configs for name in config.variable_names}
    stored = Variable.objects.filter(name__in=names)
    return names - {variable.name for variable in stored if variable.is_readable and variable.value.strip()}


def quoted(text: str) -> str:
    """A provider's words, cut to one short line."""
    return " ".join(plain_json.storable(text).split())[:300]


def _value(given: str | oauth.Variable | None, config: OAuthConfig) -> str | None:
    if not isinstance(given, oauth.Variable):
        return given
    variable = Variable.objects.filter(name=given.name).first()
    try:
        if variable and variable.value.strip():
            return variable.value.strip()
        problem = f"An administrator must set the variable {given.name!r}."
    except EncryptionKeyError as error:
        problem = str(error)
    raise Conflict(f"Connecting to {config.provider} is not set up. {problem}", code="not_configured")


def _is_token(value: object) -> bool:
    return isinstance(value, str) and bool(value) and value.isascii() and value.isprintable()


def _lifetime(expires_in: Any) -> float | None:
    """Some providers send it as a string, and some send 0 for a token that doesn't expire."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        seconds = float(expires_in)
        if 0 < seconds < MAX_LIFETIME:
            return seconds
    return None
