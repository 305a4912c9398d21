"""What a tool declares when each of its users has a key of their own at another service."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar
from urllib.parse import urlsplit

from tools_app.definition.oauth import provider_problems


@dataclass(frozen=True)
class UserKey:
    """`UserKey("tracker", "Tracker API token", help_url="https://tracker.example.com/settings/tokens")`

    Tools that name the same `provider` share the key. The page that asks for it shows `label`, and links to `help_url`.
    """

    provider: str
    label: str
    help_url: str | None = None
    # A stored key is used only while this stays the same. A source sets it from its address.
    bound_to: str = field(default="key", kw_only=True, repr=False)

    scopes: ClassVar[tuple[str, ...]] = ()

    def differs_from(self, other: object) -> list[str]:
        """The options on which two tools of one provider must agree, and don't."""
        if isinstance(other, UserKey):
            return []
        return ["kind of credential"]

    def problems(self) -> Iterator[str]:
        yield from provider_problems(self.provider)
        if not isinstance(self.label, str) or not self.label.strip():
            yield "needs a label, which tells the user what to enter."
        if self.help_url is not None and not _is_web_address(self.help_url):
            yield "help_url must begin with https:// or http://."


def _is_web_address(url: object) -> bool:
    try:
        return isinstance(url, str) and urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname)
    except ValueError:
        return False
