"""Every request to the sign-on provider. What it publishes is fetched on first use, and kept in each process."""

import contextlib
import functools
import logging
import math
import re
import threading
import time
from dataclasses import dataclass
from typing import Any

from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from tools_app.credentials.provider import ProviderError, quoted, send
from tools_app.definition import config, plain_json
from tools_app.people.sign_on import setup
from tools_app.runtime import database, masking
from tools_app.runtime.process import per_process

logger = logging.getLogger(__name__)

NAME = "The sign-on provider"
FRESH_SECONDS = 600  # A key that the provider has withdrawn is trusted this long,
USABLE_SECONDS = 86400  # or this long while the provider can't be reached.
PAUSE_SECONDS = 10  # After a failed fetch, or one for an unknown key. So strangers can't make us flood the provider.

_SIGNED = re.compile(r"[\w-]+\.[\w-]+\.[\w-]*")


class _ClientRefused(ProviderError):
    """The provider has not accepted our client, and so has not used up the code."""


@dataclass(frozen=True)
class Published:
    """The provider's discovery document, and its signing keys."""

    document: dict[str, Any]
    keys: KeySet

    @property
    def issuer(self) -> str:
        return str(self.document["issuer"])

    def lists(self, field: str, value: str) -> bool:
        values = self.document.get(field)
        return isinstance(values, list) and value in values


class _Cache:
    def __init__(self, issuer: str) -> None:
        self._issuer, self._lock = issuer, threading.Lock()
        self._published: Published | None = None
        self._fetched_at = self._paused_until = -math.inf
        self._problem = ""

    def get(self, lacking: Published | None) -> Published:
        usable = self._younger_than(USABLE_SECONDS)
        if usable and usable is not lacking and self._younger_than(FRESH_SECONDS):
            return usable
        database.release()
        # One thread fetches. The others wait for it only if they can't go on with what we have.
        if self._lock.acquire(blocking=usable in (None, lacking)):
            try:
                if self._younger_than(FRESH_SECONDS) in (None, lacking) and time.monotonic() >= self._paused_until:
                    self._renew(then_pause=lacking is not None)
            finally:
                self._lock.release()
        usable = self._younger_than(USABLE_SECONDS)
        if usable is None or (usable is lacking and self._problem):
            raise ProviderError(self._problem)
        return usable

    def _younger_than(self, seconds: float) -> Published | None:
        if time.monotonic() - self._fetched_at < seconds:
            return self._published
        return None

    def _renew(self, *, then_pause: bool) -> None:
        try:
            self._published, self._fetched_at, self._problem = _fetch(self._issuer), time.monotonic(), ""
        except ProviderError as error:
            logger.warning("%s", error)
            self._problem = str(error)
        if then_pause or self._problem:
            self._paused_until = time.monotonic() + PAUSE_SECONDS


_caches = per_process(lambda: functools.cache(_Cache))


def published(*, lacking: Published | None = None) -> Published:
    """`lacking` is an earlier answer that didn't hold some token's key, which the provider may have added since."""
    return _caches()(setup.issuer()).get(lacking)


def authorization_url(*, redirect_uri: str, state: str, nonce: str, verifier: str) -> str:
    own, known = config.current(), published()
    # Okta and Gitea name groups only if that scope is asked for. Google refuses a scope that it doesn't know.
    asks_for_groups = own.oidc_groups_claim != setup.NO_GROUPS_CLAIM and known.lists("scopes_supported", "groups")
    usual = ["profile", "email"]
    if asks_for_groups:
        usual.append("groups")
    scopes = list(dict.fromkeys(["openid", *(own.oidc_scopes.replace(",", " ").split() or usual)]))
    proof = {"nonce": nonce, "code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
    endpoint = known.document["authorization_endpoint"]
    return str(prepare_grant_uri(endpoint, own.oidc_client_id, "code", redirect_uri, scopes, state, **proof))


def exchange(code: str, *, redirect_uri: str, verifier: str) -> tuple[str, str]:
    """The ID token and the access token that the code is good for."""
    own, known = config.current(), published()
    form = prepare_token_request("authorization_code", redirect_uri=redirect_uri, code=code, code_verifier=verifier)

    def ask(method: str) -> dict[str, Any]:
        url, headers, body = ClientAuth(own.oidc_client_id, own.oidc_client_secret, method).prepare(
            "POST", known.document["token_endpoint"], {"Content-Type": "application/x-www-form-urlencoded"}, form
        )
        return _ask("POST", url, dict(headers), body, secrets=(code, verifier, own.oidc_client_secret))

    # A provider may offer both ways, and take only the one that our client is registered for.
    reply = None
    if known.lists("token_endpoint_auth_methods_supported", "client_secret_post"):
        with contextlib.suppress(_ClientRefused):
            reply = ask("client_secret_post")
    if reply is None:
        reply = ask("client_secret_basic")
    id_token, access_token = reply.get("id_token"), reply.get("access_token")
    if not (isinstance(id_token, str) and isinstance(access_token, str) and access_token.isascii()):
        raise ProviderError(f"{NAME}'s reply lacks an ID token or an access token.")
    return id_token, access_token


def user_info(access_token: str) -> dict[str, Any] | str | None:
    """The person's profile, as claims or as a signed token. None if the provider doesn't let us read it."""
    url = published().document.get("userinfo_endpoint")
    if not setup.is_private(url):
        return None
    headers = {"Accept": "application/json, application/jwt", "Authorization": f"Bearer {access_token}"}
    status, text = send(NAME, "GET", str(url), headers, "")
    if status in (401, 403):  # The access token is meant for another API. The ID token still says who this is.
        logger.warning("%s refused to give a person's profile (HTTP %s).", NAME, status)
        return None
    if status == 200 and _SIGNED.fullmatch(text.strip()):
        return text.strip()
    return _read(str(url), status, text, secrets=(access_token,))


def _fetch(issuer: str) -> Published:
    document = _ask("GET", f"{issuer}/.well-known/openid-configuration", {})
    named = str(document.get("issuer"))
    if named.rstrip("/") != issuer:
        raise ProviderError(f"{NAME} calls itself {quoted(named)}, but EXULU_OIDC_ISSUER is {issuer}.")
    for field in "authorization_endpoint", "token_endpoint", "jwks_uri":
        if not setup.is_private(document.get(field)):
            raise ProviderError(f"{NAME} gives no https address as its {field}.")
    keys: Any = _ask("GET", document["jwks_uri"], {})
    try:
        return Published(document, KeySet.import_key_set(keys))
    except (JoseError, KeyError, TypeError, ValueError):
        raise ProviderError(f"{NAME}'s signing keys can't be read.") from None


def _ask(
    method: str, url: str, headers: dict[str, str], body: str = "", *, secrets: tuple[str, ...] = ()
) -> dict[str, Any]:
    status, text = send(NAME, method, url, {"Accept": "application/json", **headers}, body)
    return _read(url, status, text, secrets=secrets)


def _read(url: str, status: int, text: str, *, secrets: tuple[str, ...]) -> dict[str, Any]:
    reply = None
    with contextlib.suppress(ValueError):
        reply = plain_json.loads(text)
    if not isinstance(reply, dict) or (status != 200 and "error" not in reply):
        raise ProviderError(f"{NAME} gave no usable answer at {quoted(url)} (HTTP {status}).")
    if "error" in reply:
        said = masking.Mask(list(secrets))(f"{reply['error']} {reply.get('error_description', '')}")
        if status == 401 or reply["error"] in ("invalid_client", "unauthorized_client"):
            raise _ClientRefused(f"{NAME} said: {quoted(said)}")
        raise ProviderError(f"{NAME} said: {quoted(said)}")
    return reply
