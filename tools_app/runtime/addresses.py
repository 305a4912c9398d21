"""Keeps our requests away from link-local addresses, where clouds hand out the credentials of this machine.

Private and loopback addresses are allowed, since that is where a company's own servers are.
"""

import ipaddress
import re
import socket
from urllib.parse import parse_qsl, urlsplit

# These serve the same purpose at some clouds, from outside the link-local ranges.
_METADATA = {ipaddress.ip_address(each) for each in ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200")}
_NAMES_A_SECRET = re.compile(
    r"^(key|code|sig|auth|pass|pwd|jwt)$|(token|secret|password|signature|authorization)$"
    r"|(api|app|access|auth|license|private|secret|subscription|user)[_-]?key$",
    re.IGNORECASE,
)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Refused(Exception):
    """The request must not be made. The message says why."""


def is_link_local(host: str) -> bool:
    """Whether the host is written as such an address, in any of the ways that a resolver reads. It looks nothing up."""
    try:
        address = ipaddress.ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        try:
            address = ipaddress.IPv4Address(socket.inet_aton(host.rstrip(".")))
        except (OSError, ValueError):
            return False
    if isinstance(address, ipaddress.IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
    return address.is_link_local or address in _METADATA


def require_allowed(host: str) -> None:
    if is_link_local(host):
        raise Refused(f"{host} is a link-local address, to which we send nothing.")


def origin_of(url: str) -> str:
    """The URL's origin, as a browser writes it. Raises ValueError, with a sentence for whoever typed it."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise ValueError("Its host or port is mistyped.") from None
    if parts.scheme not in ("http", "https") or not host:
        raise ValueError("It must begin with https:// or http://.")
    usual = port in (None, {"http": 80, "https": 443}[parts.scheme])
    if ":" in host:
        host = f"[{host}]"
    if usual:
        return f"{parts.scheme}://{host}"
    return f"{parts.scheme}://{host}:{port}"


def problem_with(url: str) -> str | None:
    """Why an administrator can't store this address, or None if they can."""
    try:
        origin_of(url)
        require_allowed(urlsplit(url).hostname or "")
    except (ValueError, Refused) as error:
        return str(error)

    in_clear = "An address is shown and kept in the history, so it can't hold"
    if urlsplit(url).username is not None:
        return f"{in_clear} a password. Use a key, sent as HTTP Basic."
    for name, _ in parse_qsl(urlsplit(url).query):
        if _NAMES_A_SECRET.search(name):
            return (
                f"{in_clear} the secret in `{name[:50]}`. Take that out, and use a key, sent as a query parameter. "
                "A document can also be given as a file."
            )
    if re.search(r"[\s\x00-\x1f]", url):
        return "An address can't hold spaces or line breaks."
    if not url.isprintable():
        return "It holds an invisible character, which may have been pasted. Type it again."
    return None
