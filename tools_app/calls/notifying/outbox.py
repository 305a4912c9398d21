"""Who must hear of a move. Each gets a `Delivery`, which is stored if the move is, and only then."""

import functools
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from tools_app.calls.notifying import courier, mailing
from tools_app.calls.telling import representation
from tools_app.models import Approver, Call, Conversation, Delivery, Message, Status, Webhook
from tools_app.models.webhook import TEST_EVENT, Event, Format
from tools_app.signals import call_moving

TRIED_FOR = timedelta(days=1)


@receiver(call_moving)
def _write(call: Call, **kwargs: Any) -> None:
    if call.is_final:
        event = Event.FINISHED
    else:
        event = Event(f"call.{call.status}")
    receivers: list[dict[str, Any]] = [{"webhook": webhook} for webhook in _webhooks(event, call)]
    if call.status == Status.AWAITING_APPROVAL and call.approver == Approver.REVIEWER and not call.blocked_on:
        receivers += [{"reviewer": reviewer} for reviewer in mailing.reviewers_of(call)]
    state = {"status": call.status, "action": representation.action_for_news(call), "version": call.version}
    _store([Delivery(call_id=call.pk, event=event.value, state=state, **to) for to in receivers])


def _webhooks(event: Event, call: Call) -> Iterator[Webhook]:
    """A paused call and its step wait for the same answer. People who read Slack are asked for it only once."""
    for webhook in Webhook.objects.all():
        if webhook.wants(event, call.agent_id, [call.tool_id]) and not (
            webhook.format == Format.SLACK and _heard_of_child(webhook, event, call)
        ):
            yield webhook


def _heard_of_child(webhook: Webhook, event: Event, call: Call) -> bool:
    child = call.is_waiting and call.blocked_on and Call.objects.brief().filter(pk=call.blocked_on["call"]).first()
    return bool(child and webhook.wants(event, child.agent_id, [child.tool_id]))


def conversation_continued(conversation: Conversation, reply: Message, tool_ids: Collection[str]) -> None:
    """Call this in the transaction that ends the reply. `tool_ids` are of the calls that it has used or told of."""
    event = Event.CONTINUED
    state = {"status": conversation.status, "message": {"id": reply.key, "status": reply.state}}
    webhooks = [each for each in Webhook.objects.all() if each.wants(event, conversation.agent_id, tool_ids)]
    _store([Delivery(conversation=conversation, event=event.value, state=state, webhook=each) for each in webhooks])


def test(webhook: Webhook) -> Delivery:
    """Send a test event now, once, and return how that went."""
    delivery = Delivery.objects.create(webhook=webhook, event=TEST_EVENT, give_up_at=timezone.now(), due_at=None)
    courier.attempt(delivery)
    return delivery


def redeliver(deliveries: Any, webhook: Webhook) -> int:
    """Send these again under the same ids, and try for another day. Returns how many."""
    now = timezone.now()
    count = int(deliveries.filter(webhook=webhook).update(due_at=now, give_up_at=now + TRIED_FOR))
    transaction.on_commit(functools.partial(courier.wake, webhook.pk))
    return count


def _store(deliveries: list[Delivery]) -> None:
    for delivery in deliveries:
        delivery.give_up_at = delivery.created_at + TRIED_FOR
    Delivery.objects.bulk_create(deliveries)
    for webhook_id in {delivery.webhook_id for delivery in deliveries}:
        transaction.on_commit(functools.partial(courier.wake, webhook_id), robust=True)
