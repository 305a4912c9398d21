"""The origins whose pages may call the API: those in `EXULU_CORS_ORIGINS`, and applications' browser origins."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from oauth2_provider.models import get_application_model

from tools_app.definition import config


def is_allowed(origin: str) -> bool:
    return config.current().allows_origin(origin) or origin in of_applications()


def of_applications() -> set[str]:
    """A client that registered itself is left out, since it could name any origin."""
    made_by_admins = get_application_model().objects.filter(registration_source="manual").exclude(allowed_origins="")
    return {origin for text in made_by_admins.values_list("allowed_origins", flat=True) for origin in text.split()}


def tidy(text: str) -> str:
    """The origin as a browser writes it. Raises `ValueError`, with a sentence for whoever typed it."""
    try:
        url = urlsplit(text)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        raise ValueError(f"The host or port of “{text}” is mistyped.") from None
    if url.scheme not in ("http", "https") or not host or "*" in host or url.username is not None:
        raise ValueError(f"“{text}” is not an origin such as https://chat.example.com or http://localhost:3000.")
    origin = f"{url.scheme}://{f'[{host}]' if ':' in host else host}"
    origin += "" if port in (None, {"http": 80, "https": 443}[url.scheme]) else f":{port}"
    if url.path.strip("/") or url.query or url.fragment:
        raise ValueError(f"An origin has no path. Enter {origin}.")
    if url.scheme == "http" and not _is_loopback(host):
        raise ValueError(f"{origin} needs https, because its pages hold people's tokens. Only localhost may use http.")
    return origin


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")
