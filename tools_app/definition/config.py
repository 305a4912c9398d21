import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import urljoin

from django.conf import settings
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.urls import reverse

MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class ExuluConfig:
    """The platform's settings. The field `rate_limit` is the Django setting `EXULU_RATE_LIMIT`, and so on."""

    public_url: str = ""
    encryption_keys: Sequence[str] = field(default=(), repr=False)
    tool_modules: Sequence[str] = ()
    redis_url: str | None = field(default=None, repr=False)
    workers: bool = True
    mcp: bool = False
    mcp_servers: str = ""
    tracing: bool = False
    cors_origins: Sequence[str] = ()
    manifest_env: Sequence[str] = ()
    metrics_token: str = field(default="", repr=False)
    retention_days: int | None = None

    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = field(default="", repr=False)
    oidc_scopes: str = ""
    oidc_groups_claim: str = "groups"
    oidc_admin_group: str = ""
    oidc_audience: str = ""
    oidc_clients: Sequence[str] = ()
    oidc_trusted_claims: Sequence[str] = ()
    oidc_domains: Sequence[str] = ()
    oidc_max_days: int = 30
    password_login: bool = True

    rate_limit: int = 1200
    pool_size: int = 128
    max_waiters: int = 5000
    max_body_bytes: int = 4 * MIB
    max_result_bytes: int = 16 * MIB
    files_url: str = ""
    max_file_bytes: int = 100 * MIB
    max_user_file_bytes: int = 10 * 1024 * MIB
    max_reply_chars: int = 100_000
    max_progress_events: int = 10_000

    heartbeat_seconds: float = 10
    shutdown_seconds: float = 20

    def allows_origin(self, origin: str) -> bool:
        return origin in self.cors_origins or "*" in self.cors_origins


@functools.cache
def current() -> ExuluConfig:
    names = {each.name: f"EXULU_{each.name.upper()}" for each in fields(ExuluConfig)}
    return ExuluConfig(**{name: getattr(settings, key) for name, key in names.items() if hasattr(settings, key)})


@receiver(setting_changed)
def _read_again(**kwargs: Any) -> None:
    current.cache_clear()


def page_url(name: str, *arguments: object) -> str:
    """The full address of one of the app's routes, for a link that somebody will open."""
    return urljoin(current().public_url, reverse(f"tools_app:{name}", args=arguments))
