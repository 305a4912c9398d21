"""Which headers of a source's reply a caller needs in order to go on. Cookies and credentials are never among them."""

import re
from collections.abc import Collection, Mapping

MAX_HEADERS = 20
MAX_HEADER_CHARS = 8000  # A longer one is left out, because part of a cursor or an address is of no use.

_USEFUL = re.compile(r"link|etag|last-modified|retry-after|content-range|azure-asyncoperation|(.*-)?location")
_OF_PAGING = re.compile(r"cursor|pag(e|ing|ination)|total|next|continuation|offset|marker|more|(^|-)count($|-)")
_OF_A_FRAMEWORK = re.compile(r"nextjs|pagespeed|frontpage|powered|cache|time|duration")
_OF_A_RATE_LIMIT = re.compile(r"rate-?limit")
_PAGE_TOKEN = re.compile(r"(next|page|paging|pagination|continuation)-?(token|key)")
_SECRET = re.compile(r"cookie|auth|token|key|secret|passw|credential|session|signature|jwt|bearer|[cx]srf|nonce")


def useful(status: int, headers: Mapping[str, str], also: Collection[str] = ()) -> dict[str, str]:
    """`also` names more of them, such as those that an API's document describes."""
    wanted = {name.lower() for name in also}
    found: dict[str, str] = {}
    for written, value in headers.items():
        name = written.lower()
        is_secret = _SECRET.search(_PAGE_TOKEN.sub("", name))
        if is_secret or len(name) + len(value) > MAX_HEADER_CHARS or len(found) == MAX_HEADERS:
            continue
        if _OF_A_RATE_LIMIT.search(name):
            is_useful = status in (403, 429)
        else:
            is_useful = name in wanted or _leads_on(name)
        if is_useful:
            found[name] = value
    return found


def _leads_on(name: str) -> bool:
    if _USEFUL.fullmatch(name):
        return True
    return bool(_OF_PAGING.search(name)) and not _OF_A_FRAMEWORK.search(name)
