"""One attempt at posting a delivery to its webhook."""

import asyncio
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
from tools_app.runtime import addresses, bridge, masking
from tools_app.sources import http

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
    key, now = f"msg_{delivery.pk.hex}", timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": http.USER_AGENT,
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if webhook.secret:
        headers["webhook-signature"] = standardwebhooks.Webhook(webhook.secret.value.strip()).sign(key, now, body)
    url = webhook.address
    # httpx logs the address of each request, in its own spelling.
    with masking.hidden_from_logs(masking.Mask([url, str(httpx2.URL(url))] if webhook.url_variable else [])):
        return bridge.wait_for(_post(url, body, headers), bridge.webhooks_loop())


def _news(delivery: Delivery) -> dict[str, Any]:
    data: dict[str, Any] = {}
    call = delivery.call_id and Call.objects.brief().filter(pk=delivery.call_id).first()
    if call:
        data = representation.for_news(call) | {name: delivery.state[name] for name in ("status", "action")}
    return {"type": delivery.event, "timestamp": representation.as_time(delivery.created_at), "data": data}


async def _post(url: str, body: str, headers: dict[str, str]) -> str:
    """The reply's body is never read, and a redirect is never followed."""
    try:
        async with (
            asyncio.timeout(SECONDS),
            httpx2.AsyncClient(**http.plain_client(url)) as client,
            client.stream("POST", url, content=body, headers=headers, extensions={"trace": addresses.guard}) as reply,
        ):
            status = reply.status_code
    except addresses.Refused:
        return "Its address is link-local, and we send nothing to those."
    except (TimeoutError, httpx2.TimeoutException):
        return "The receiver did not answer in time."
    except httpx2.ConnectError as error:
        if "CERTIFICATE" in str(error):
            return "Its certificate is not trusted."
        return "The receiver can't be reached."
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        return f"The request failed ({type(error).__name__})."
    if 300 <= status < 400:
        return f"The receiver answered {status}. We follow no redirect, so enter the final address."
    if 200 <= status < 300:
        return ""
    return f"The receiver answered {status}."
