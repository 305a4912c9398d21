"""Checks that the reply which a browser brings back is from the provider that we sent it to (RFC 9207).

All providers share one redirect URI. Without this check, one of them could pass the user on to another, and we would
then send the other's code to it.
"""

from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from tools_app.credentials import provider
from tools_app.definition.oauth import OAuthConfig


class WrongIssuer(provider.ProviderError):
    """The reply may be another provider's, so neither its code nor its error counts."""


def check(config: OAuthConfig, iss: str | None) -> None:
    """Raise `WrongIssuer` unless a reply with this `iss` can be the provider's."""
    if config.issuer:
        if iss == config.issuer:
            return
    elif not iss or _is_at_the_provider(config, iss):
        return
    named = "names no issuer"
    if iss:
        named = f"names the issuer {provider.quoted(iss)}"
    raise WrongIssuer(
        f"The reply {named}, so it may not be from {config.provider}, and was not used. "
        "If it is, a developer must correct the option 'issuer' of the tool's OAuthConfig."
    )


def _is_at_the_provider(config: OAuthConfig, iss: str) -> bool:
    try:
        scheme, host, _ = origin = _origin(iss)
        if origin in (_origin(config.authorization_url), _origin(config.token_url)):
            return True
    except ValueError:
        return False
    return scheme == "https" and any(fnmatchcase(host, pattern) for pattern in config.quirks.issuer_hosts)


def _origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    usual_port = 80
    if parts.scheme == "https":
        usual_port = 443
    return parts.scheme, parts.hostname or "", parts.port or usual_port
