"""OAuth clients that register themselves, as MCP clients do. Anyone may register one, so their number is bounded."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone
from oauth2_provider.models import get_access_token_model, get_application_model

from tools_app.definition import config

AN_HOUR = 500  # Registrations that are accepted in one hour.
KEPT_UNUSED = timedelta(days=7)
SOURCES = ("dcr", "cimd")  # A client registers at our endpoint, or by the address of its metadata document.


def has_room_for_another() -> bool:
    return bool(_registered().filter(created__gt=timezone.now() - timedelta(hours=1)).count() < AN_HOUR)


def delete_unused() -> None:
    """Delete the old ones that nobody has signed in to."""
    used = get_access_token_model().objects.exclude(user=None).exclude(application=None).values("application")
    _registered().filter(created__lt=timezone.now() - KEPT_UNUSED).exclude(pk__in=used).delete()


def _registered() -> Any:
    return get_application_model().objects.filter(registration_source__in=SOURCES)


@receiver(post_save, sender=get_application_model())
def _tidy_after_a_registration(instance: Any, created: bool, raw: bool, **kwargs: Any) -> None:
    """The toolkit's own view registers clients, so a signal is the only place from which to follow it."""
    if created and not raw and instance.registration_source in SOURCES and _registration_is_ours():
        delete_unused()


def _registration_is_ours() -> bool:
    """A project that lets clients register by rules of its own also decides how long they stay."""
    permissions = getattr(settings, "OAUTH2_PROVIDER", {}).get("DCR_REGISTRATION_PERMISSION_CLASSES", ())
    return config.current().mcp and "tools_app.api.registration.McpClients" in permissions
