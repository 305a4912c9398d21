"""Switches a webhook off when its receiver says that it is gone."""

from typing import Any

from django.db.models import OuterRef, Subquery
from django.dispatch import receiver

from tools_app.models import Webhook
from tools_app.models.changes import Kind
from tools_app.setup import writer
from tools_app.signals import receiver_gone


@receiver(receiver_gone)
def _switch_off(webhook: Webhook, **kwargs: Any) -> None:
    with writer.change(None, Kind.RECEIVER_GONE) as change:
        stored = change.locked(Webhook.objects.filter(pk=webhook.pk)).first()
        if stored and stored.address == webhook.address:  # Somebody may have entered a new one meanwhile.
            stored.enabled = False
            change.save(stored)


def switched_off() -> list[str]:
    """The ids of the webhooks that were switched off in this way, and that nobody has changed since."""
    latest = Webhook.history.filter(id=OuterRef("pk")).order_by("-history_id").values("change__kind")[:1]
    off = Webhook.objects.filter(enabled=False).annotate(why=Subquery(latest))
    return list(off.filter(why=Kind.RECEIVER_GONE).values_list("pk", flat=True))
