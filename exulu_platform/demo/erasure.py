"""When a person is erased, so is what they have written into the shop's own tables."""

from typing import Any

from django.dispatch import receiver

from exulu_platform.demo.models import Refund
from tools_app.models import Call
from tools_app.signals import erasing


@receiver(erasing)
def forget_refunds(username: str, user: Any, **kwargs: Any) -> None:
    """The amounts stay, so that the ledger still adds up."""
    calls = Call.objects.filter(user=user)
    if user is None:  # The account was deleted earlier.
        calls = calls.filter(username=username)
    Refund.objects.filter(call_id__in=calls.values("pk")).update(order_id="(erased)", reason="")
