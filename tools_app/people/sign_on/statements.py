"""What the provider says about a person, in an ID token or an access token. Nothing leaves here unchecked."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jws import JWSRegistry

from tools_app.credentials.provider import quoted
from tools_app.definition import config, plain_json
from tools_app.definition.errors import Unauthenticated
from tools_app.people import scopes
from tools_app.people.sign_on import provider, setup

LEEWAY_SECONDS = 60  # The provider's clock may differ from ours.
MAX_SUBJECT_CHARS = 255
MAX_DOMAIN_CHARS = 255
AUTH0_PROGRAM = "@clients"  # How the subject of a program's token ends at Auth0.

# Only algorithms with a public key. With "none" or HS256, a token could be made without the provider's private key.
_ALGORITHMS = [*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "Ed25519", "EdDSA"]
_REGISTRY = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
_CLIENT_CLAIMS = ("client_id", "azp", "cid", "appid")  # Providers differ over the name.


@dataclass(frozen=True, kw_only=True)
class Statement:
    subject: str
    made_at: datetime
    domain: str  # At Google, the Workspace that manages the account. An email address proves nothing of that.
    groups: list[str] | None  # None if the claim is missing, which is not always the same as being in no group.
    has_too_many_groups: bool
    username: str
    email: str
    is_email_doubted: bool
    is_email_verified: bool  # Many providers say neither.
    first_name: str
    last_name: str


def from_code(code: str, *, redirect_uri: str, verifier: str, nonce: str) -> Statement:
    """Finish a sign-in. Raises `Unauthenticated`, or `ProviderError` if the provider fails."""
    id_token, access_token = provider.exchange(code, redirect_uri=redirect_uri, verifier=verifier)
    client_id = config.current().oidc_client_id
    with _checking("ID token"):
        token = _verified(id_token, audience=client_id)
        expected = {"nonce": nonce, "client_id": client_id, "access_token": access_token}
        CodeIDToken(token.claims, token.header, params=expected).validate(leeway=LEEWAY_SECONDS)
    statement = _statement(token.claims)
    # Some providers keep the ID token short, and tell the rest at their UserInfo endpoint.
    if statement.groups is not None and statement.email:
        return statement
    rest = provider.user_info(access_token)
    if rest is None:
        return statement
    if isinstance(rest, str):
        rest = _signed_profile(rest, audience=client_id)
    if rest.get("sub") != statement.subject:
        raise Unauthenticated("The provider's profile is of another person than its ID token.")
    if statement.email and rest.get("email") != statement.email:
        rest.pop("email_verified", None)  # It speaks of another address.
    return _statement(rest | token.claims)


def from_access_token(text: str) -> tuple[Statement, frozenset[str]]:
    """What the token says of its person, and which of our scopes it has.

    Raises `Unauthenticated`, or `ProviderError` if the provider's keys are needed and can't be had.
    """
    with _checking("access token"):
        token = _verified(text, audience=config.current().oidc_audience)
    claims = token.claims
    if not _is_an_access_token(token):
        raise Unauthenticated("This is an ID token or the like. Send the provider's access token.")
    if "cnf" in claims:
        raise Unauthenticated("The access token is bound to a key. Only bearer tokens are accepted.")
    if _is_a_programs_own(claims):
        raise Unauthenticated("The access token names no person. A program needs an application of its own here.")
    # In Okta's access tokens `sub` is the login, which can change hands. The ID token's subject is in `uid`.
    is_oktas = _text(claims.get("jti")).startswith("AT.") and "cid" in claims
    if is_oktas:
        claims = {"preferred_username": claims["sub"], **claims, "sub": claims.get("uid")}
    return _statement(claims), _scopes(claims)


def _decoded(text: str) -> jwt.Token:
    known = provider.published()
    try:
        return jwt.decode(text, known.keys, registry=_REGISTRY)
    except InvalidKeyIdError:
        return jwt.decode(text, provider.published(lacking=known).keys, registry=_REGISTRY)


def _signed_profile(text: str, *, audience: str) -> dict[str, Any]:
    """Unlike a token, it need not name its issuer, its audience or any time."""
    with _checking("profile"):
        claims = _decoded(text).claims
        expected = jwt.JWTClaimsRegistry(
            leeway=LEEWAY_SECONDS, iss={"value": provider.published().issuer}, aud={"value": audience}
        )
        expected.validate(claims)
    return claims


def _verified(text: str, *, audience: str) -> jwt.Token:
    token = _decoded(text)
    jwt.JWTClaimsRegistry(
        leeway=LEEWAY_SECONDS,
        iss={"essential": True, "value": provider.published().issuer},
        aud={"essential": True, "value": audience},
        sub={"essential": True},
        exp={"essential": True},
        iat={"essential": True},
    ).validate(token.claims)
    return token


@contextlib.contextmanager
def _checking(what: str) -> Iterator[None]:
    try:
        yield
    except JoseError as error:
        raise Unauthenticated(f"The {what} was refused: {quoted(error.description or error.error)}.") from None
    except (ValueError, TypeError, RecursionError):
        raise Unauthenticated(f"The {what} is malformed.") from None


def _is_an_access_token(token: jwt.Token) -> bool:
    """Both kinds of token have the same signature, and at Entra the same audience too."""
    claims = token.claims
    if _text(token.header.get("typ")).lower().removeprefix("application/") == "at+jwt":  # RFC 9068
        return True
    if "typ" in claims:  # Keycloak
        return bool(claims["typ"] == "Bearer")
    if claims.keys() & {"nonce", "at_hash", "c_hash", "events"}:
        return False
    if isinstance(claims["aud"], list):
        audiences = claims["aud"]
    else:
        audiences = [claims["aud"]]
    return config.current().oidc_client_id not in audiences or bool(claims.keys() & {"scp", "scope"})


def _is_a_programs_own(claims: dict[str, Any]) -> bool:
    """Whether it is from the client credentials grant, as far as providers let that show."""
    username = _text(claims.get("preferred_username"))
    grant_types = {*_words(claims.get("gty")), *_words(claims.get("grant_type"))}
    signs = (
        claims["sub"] in (claims.get(name) for name in _CLIENT_CLAIMS),  # RFC 9068
        grant_types & {"client-credentials", "client_credentials"},
        _text(claims["sub"]).endswith(AUTH0_PROGRAM),
        claims.get("idtyp") == "app" or ("tid" in claims and "scp" not in claims),  # Entra
        username.startswith("service-account-") or "clientHost" in claims,  # Keycloak
        claims.get("aut") == "APPLICATION",  # WSO2
    )
    return any(signs)


def _client(claims: dict[str, Any]) -> str:
    """The client that the token was issued to."""
    for name in _CLIENT_CLAIMS:
        if name in claims:
            return _text(claims[name])
    return ""


def _scopes(claims: dict[str, Any]) -> frozenset[str]:
    """The audience alone won't do, because many providers give the same one to all of a company's apps."""
    named = {*_words(claims.get("scope")), *_words(claims.get("scp"))}
    ours = frozenset(scopes.DEFAULT) & named
    if ours:
        return ours
    if _client(claims) in setup.clients():
        return frozenset(scopes.DEFAULT)
    raise Unauthenticated(
        f"The access token has neither the scope {scopes.READ} nor {scopes.CALL}, "
        f"and its client {quoted(_client(claims))!r} is not in EXULU_OIDC_CLIENTS."
    )


def _statement(claims: dict[str, Any]) -> Statement:
    subject, name = _text(claims.get("sub")), config.current().oidc_groups_claim
    if not 0 < len(subject) <= MAX_SUBJECT_CHARS or subject != claims["sub"]:
        raise Unauthenticated("The provider's token has no usable subject.")
    domain = _text(claims.get("hd")).lower()[:MAX_DOMAIN_CHARS]
    if not setup.admits_domain(domain):
        raise Unauthenticated("This account is in none of the domains that may sign in here. Use your work account.")
    elsewhere = claims.get("_claim_names")
    has_too_many = name not in claims and bool(
        (isinstance(elsewhere, dict) and name in elsewhere) or (name == "groups" and claims.get("hasgroups"))
    )
    return Statement(
        subject=subject,
        made_at=datetime.fromtimestamp(max(claims["iat"], 0), UTC),
        domain=domain,
        groups=[] if has_too_many or name == setup.NO_GROUPS_CLAIM else _names(_claim(claims, name)),
        has_too_many_groups=has_too_many,
        username=_text(claims.get("preferred_username")),
        email=_text(claims.get("email")),
        is_email_doubted=claims.get("email_verified") in (False, "false"),
        is_email_verified=claims.get("email_verified") in (True, "true"),
        first_name=_text(claims.get("given_name")),
        last_name=_text(claims.get("family_name")),
    )


def _claim(claims: dict[str, Any], name: str) -> object:
    """A name such as `realm_access.roles` leads into objects. A claim's own name may have dots too."""
    if name in claims:
        return claims[name]
    for key, value in claims.items():
        if name.startswith(f"{key}.") and isinstance(value, dict):
            found = _claim(value, name.removeprefix(f"{key}."))
            if found is not None:
                return found
    return None


def _names(claim: object) -> list[str] | None:
    """Some providers send a single group as a string, and Zitadel an object with a key for each."""
    if isinstance(claim, str):
        claim = [claim]
    if isinstance(claim, dict):
        # In an object of lists, such as Keycloak's {"roles": [...]}, the keys are no groups.
        claim = [name for name, value in claim.items() if value is True or isinstance(value, dict)]
    if isinstance(claim, list):
        return sorted({each for each in claim if each and _text(each) == each})
    return None


def _words(claim: object) -> list[str]:
    """A claim that may be a list, or one text with spaces in it."""
    if isinstance(claim, list):
        return [_text(each) for each in claim]
    return _text(claim).split()


def _text(claim: object) -> str:
    return plain_json.storable(claim) if isinstance(claim, str) else ""
