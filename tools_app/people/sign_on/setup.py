"""Checks the sign-on settings when the app starts. It asks the provider nothing."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from tools_app.definition import config

NO_GROUPS_CLAIM = "none"
NO_CLIENTS = "none"
GOOGLE_HOST = "accounts.google.com"
MAX_ISSUER_CHARS = 255
_NEEDED = ("oidc_issuer", "oidc_client_id", "oidc_client_secret")
_OPTIONAL = (
    "oidc_audience",
    "oidc_clients",
    "oidc_trusted_claims",
    "oidc_domains",
    "oidc_admin_group",
    "oidc_groups_claim",
    "oidc_scopes",
    "oidc_max_days",
    "password_login",
)


def is_on() -> bool:
    return bool(config.current().oidc_issuer)


def issuer() -> str:
    """The issuer as we store it. Providers differ over the last slash, and so do those who type their addresses."""
    return config.current().oidc_issuer.rstrip("/")


def clients() -> set[str]:
    """The provider's clients whose access tokens need none of our scopes."""
    return _listed(config.current().oidc_clients) - {NO_CLIENTS}


def trusted_claims() -> set[str]:
    """The claims that, by the operator's word, people can't choose for themselves at the provider."""
    return _listed(config.current().oidc_trusted_claims)


def domains() -> set[str]:
    return {domain.lower() for domain in _listed(config.current().oidc_domains)}


def admits_domain(domain: str) -> bool:
    admitted = domains()
    return not admitted or domain in admitted


def require_complete() -> None:
    """Raise `ImproperlyConfigured` if sign-on is set up in part, or with a value that can't work."""
    own = config.current()
    given = [name for name in (*_NEEDED, *_OPTIONAL) if _is_given(name)]
    missing = [name for name in _NEEDED if not getattr(own, name)]
    if not given:
        return
    if missing:
        raise ImproperlyConfigured(f"With {_names(given)} set, single sign-on also needs {_names(missing)}.")
    if not is_private(own.oidc_issuer) or len(own.oidc_issuer) > MAX_ISSUER_CHARS or {"?", "#"} & set(own.oidc_issuer):
        raise ImproperlyConfigured(f"EXULU_OIDC_ISSUER must be an https URL, but it is {own.oidc_issuer!r}.")
    if "/.well-known/" in own.oidc_issuer:
        raise ImproperlyConfigured("EXULU_OIDC_ISSUER must be the part of that address before /.well-known/.")
    if not (type(own.oidc_max_days) is int and 1 <= own.oidc_max_days <= 3650):
        raise ImproperlyConfigured(f"EXULU_OIDC_MAX_DAYS must be from 1 to 3650, but it is {own.oidc_max_days!r}.")
    if own.oidc_admin_group and own.oidc_groups_claim == NO_GROUPS_CLAIM:
        raise ImproperlyConfigured("EXULU_OIDC_ADMIN_GROUP needs a claim, but EXULU_OIDC_GROUPS_CLAIM is 'none'.")
    if urlsplit(own.oidc_issuer).hostname == GOOGLE_HOST and not domains():
        raise ImproperlyConfigured(
            "With Google as EXULU_OIDC_ISSUER, anybody with a Google account could sign in. "
            "Set EXULU_OIDC_DOMAINS to your Google Workspace domains, such as example.com."
        )


def is_private(url: object) -> bool:
    """Whether nobody can read or change what travels to this address. Plain http is for this machine alone."""
    try:
        parts = urlsplit(url if isinstance(url, str) and url.isprintable() else "")
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return has_address and (parts.scheme == "https" or (parts.scheme == "http" and is_local))


def _names(fields: list[str]) -> str:
    return " and ".join(f"EXULU_{name.upper()}" for name in fields)


def _listed(setting: Sequence[str]) -> set[str]:
    """A project may pass an environment variable's text on as it is."""
    if isinstance(setting, str):
        return set(setting.replace(",", " ").split())
    return set(setting)


def _is_given(name: str) -> bool:
    return getattr(config.current(), name) not in (getattr(config.ExuluConfig(), name), [])
