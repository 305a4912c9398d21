"""One attempt at posting a delivery to its webhook."""

import json
import time
from collections.abc import Callable
from typing import Any

import httpx2
import standardwebhooks
from django.utils import timezone
from django.utils.http import parse_http_date_safe

from tools_app.agents import webhooks
from tools_app.calls.notifying import slack
from tools_app.calls.telling import representation
from tools_app.models import ApplicationUser, Call, Conversation, Delivery, Webhook
from tools_app.models.webhook import TEST_EVENT, Format
from tools_app.runtime import addresses, http, masking

SECONDS = 15  # For the whole attempt, however slowly the answer trickles in.

BODIES: dict[str, Callable[[dict[str, Any]], object]] = {Format.STANDARD: lambda news: news, Format.SLACK: slack.body}


class Gone(Exception):
    """The receiver wants no more deliveries."""


class SlowDown(Exception):
    """The receiver wants no deliveries for a while."""

    def __init__(self, status: int, seconds: float) -> None:
        super().__init__(f"The receiver answered {status}, and asks us to wait.")
        self.seconds = seconds


def send(delivery: Delivery, webhook: Webhook) -> str:
    """Returns what went wrong, if anything, or raises `Gone` or `SlowDown`.

    The words hold neither the address, which may be a secret, nor the reply.
    """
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
    conversation = delivery.conversation_id and Conversation.objects.filter(pk=delivery.conversation_id).first()
    if conversation:
        data = _about(conversation) | delivery.state
    return {"type": delivery.event, "timestamp": representation.as_time(delivery.created_at), "data": data}


def _about(conversation: Conversation) -> dict[str, Any]:
    """It never has the title or a message's text."""
    owner = ApplicationUser.of(conversation.user)
    return {
        "id": conversation.key,
        "agent": conversation.agent_id,
        "user": conversation.user.get_username(),
        "external_user_id": (owner and owner.external_id) or None,
    }


def _post(request: httpx2.Request) -> str:
    """The reply's body is never read, and a redirect is never followed."""
    try:
        with http.send(request, http.Exchange(seconds=SECONDS)) as response:
            status, retry_after = response.status_code, response.headers.get("Retry-After", "")
    except addresses.Refused:
        return "Its address is link-local, and we send nothing to those."
    except http.TimedOut:
        return "The receiver did not answer in time."
    except http.Failed as error:
        if error.has_left:
            return f"The request failed: {error}."
        return f"The receiver can't be reached: {error}."
    if status == 410:
        raise Gone("The receiver answered 410, so it wants no more deliveries.")
    if status == 429 or (status == 503 and retry_after):
        raise SlowDown(status, _seconds(retry_after))
    if 300 <= status < 400:
        return f"The receiver answered {status}. We follow no redirect, so enter the final address."
    if 200 <= status < 300:
        return ""
    return f"The receiver answered {status}."


def _seconds(retry_after: str) -> float:
    """The header holds seconds or a date. Anything else counts as 0."""
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    return (parse_http_date_safe(retry_after) or 0) - time.time()
