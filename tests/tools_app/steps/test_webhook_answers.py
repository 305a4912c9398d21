"""A receiver can say that it is gone, or that it needs a pause."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.http import http_date

from tests.tools_app.steps.test_webhooks import again, hook, pay, receiver, settled, tried  # noqa: F401 (fixtures)
from tools_app.calls.notifying import courier, outbox
from tools_app.models import Delivery, Webhook, WebhookPause

# ruff: noqa: F811


def test_410_switches_the_webhook_off_and_the_pages_say_why(api, offer, hook, receiver, admin_client):
    hook(receiver.url)
    receiver.answer = 410
    offer(pay)

    api.call("pay")
    tried()
    api.call("pay")
    again()

    assert (len(receiver.got), Webhook.objects.get().enabled) == (1, False)
    assert list(Delivery.objects.values_list("due_at", flat=True)) == [None]
    for page in ("", "tools_app/webhook/", "tools_app/webhook/ops/deliveries/", "tools_app/webhook/ops/history/"):
        assert "receiver answered 410" in admin_client.get(f"/admin/{page}").text, page


def test_a_test_that_gets_410_switches_nothing_off(hook, receiver):
    receiver.answer = 410
    assert "410" in outbox.test(hook(receiver.url)).problem
    assert Webhook.objects.get().enabled


@pytest.mark.parametrize(
    ("header", "seconds"), [("60", 60), ("a date", 600), ("9" * 400, 3600), ("soon", 5)], ids=lambda it: str(it)[:8]
)
def test_429_makes_the_whole_webhook_wait(api, offer, hook, receiver, admin_client, header, seconds):
    hook(receiver.url)
    if header == "a date":
        header = http_date(time.time() + seconds + 1)
    receiver.answer, receiver.headers = 429, f"Retry-After: {header}\r\n".encode()
    offer(pay)

    before = timezone.now()
    api.call("pay")
    tried()
    pause = timedelta(seconds=seconds)
    assert before + pause - timedelta(seconds=30) <= courier.paused_until("ops") <= timezone.now() + pause * 1.01

    WebhookPause.objects.update(expires_at=timezone.now() + timedelta(hours=1))
    receiver.answer = 200
    api.call("pay")
    again()
    settled()
    assert len(receiver.got) == 1
    assert "asks for a pause" in admin_client.get("/admin/tools_app/webhook/").text

    WebhookPause.objects.update(expires_at=timezone.now())
    again()
    tried(3)
    assert not Delivery.objects.exclude(problem="", due_at=None).exists()
