"""One attempt at posting a delivery to its webhook."""

import json
from collections.abc import Callable
from typing import Any

import httpx2
import standardwebhooks
from django.utils import timezone

from tools_app.agents import webhooks
from tools_app.calls.notifying import slack
from tools_app.calls.telling import representation
from tools_app.models import Call, Delivery, Webhook
from tools_app.models.webhook import TEST_EVENT, Format
from tools_app.runtime import addresses, http, masking

SECONDS = 15  # For the whole attempt, however slowly the answer trickles in.

BODIES: dict[str, Callable[[dict[str, Any]], object]] = {Format.STANDARD: lambda news: news, Format.SLACK: slack.body}


def send(delivery: Delivery, webhook: Webhook) -> str:
    """Returns what went wrong, if anything. That holds neither the address, which may be a secret, nor the reply."""
    if not (webhook.enabled or delivery.event == TEST_EVENT):
        return "The webhook is switched off."
    problems = webhooks.problems(webhook) | webhooks.unusable_variables(webhook)
    if problems:
        return " ".join(problems.values())
    body = json.dumps(BODIES[webhook.format](_news(delivery)))
    key = f"msg_{delivery.pk.hex}"
    now = timezone.now()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if webhook.secret:
        headers["webhook-signature"] = standardwebhooks.Webhook(webhook.secret.value.strip()).sign(key, now, body)
    try:
        request = httpx2.Request("POST", webhook.address, content=body, headers=headers)
    except httpx2.InvalidURL:
        return "Its address is not valid."
    secrets = []
    if webhook.url_variable:
        secrets = [webhook.address, str(request.url)]  # httpx logs the address of each request, in its own spelling.
    with masking.hidden_from_logs(masking.Mask(secrets)):
        return _post(request)


def _news(delivery: Delivery) -> dict[str, Any]:
    data: dict[str, Any] = {}
    call = delivery.call_id and Call.objects.brief().filter(pk=delivery.call_id).first()
    if call:
        data = representation.for_news(call) | {name: delivery.state[name] for name in ("status", "action")}
    return {"type": delivery.event, "timestamp": representation.as_time(delivery.created_at), "data": data}


def _post(request: httpx2.Request) -> str:
    """The reply's body is never read, and a redirect is never followed."""
    try:
        with http.send(request, http.Exchange(seconds=SECONDS)) as response:
            status = response.status_code
    except addresses.Refused:
        return "Its address is link-local, and we send nothing to those."
    except http.TimedOut:
        return "The receiver did not answer in time."
    except http.Failed as error:
        if error.has_left:
            return f"The request failed: {error}."
        return f"The receiver can't be reached: {error}."
    if 300 <= status < 400:
        return f"The receiver answered {status}. We follow no redirect, so enter the final address."
    if 200 <= status < 300:
        return ""
    return f"The receiver answered {status}."
