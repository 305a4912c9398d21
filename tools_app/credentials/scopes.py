"""Which scopes a provider has granted, from what it reports."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from tools_app.definition.oauth import OAuthConfig


def granted(config: OAuthConfig, reported: object, asked: Sequence[str]) -> list[str]:
    """A reply that names no scope grants those that were asked for (RFC 6749, 5.1)."""
    if isinstance(reported, list):
        reported = " ".join(map(str, reported))
    text = ""
    if isinstance(reported, str):
        text = unquote(reported)  # Microsoft documents them percent-encoded.
    listed = re.findall(r"[^\s,\x00\ud800-\udfff]+", text)
    if not listed:
        return list(asked)
    unlisted = [scope for scope in asked if _matches(scope, config.quirks.unreported_scopes)]
    return list(dict.fromkeys([*listed, *unlisted]))


def missing(config: OAuthConfig, held: Sequence[str], needed: Iterable[str] | None = None) -> list[str]:
    """The `needed` scopes, by default the config's own, that `held` doesn't cover."""
    quirks = config.quirks

    def plain(scope: str) -> str:
        return unquote(scope).removeprefix(quirks.scope_prefix).casefold()

    covered = set(map(plain, held))
    implied = [each for scope in held for each in quirks.implied_scopes.get(scope, ())]
    if needed is None:
        needed = config.scopes
    return [scope for scope in needed if plain(scope) not in covered and not _matches(scope, implied)]


def _matches(scope: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(scope, pattern) for pattern in patterns)
