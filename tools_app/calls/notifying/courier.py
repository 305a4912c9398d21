"""Sends each delivery at least once, with growing pauses, until it has arrived or a day has passed.

Each webhook has threads of its own, and so has the mail. A receiver that hangs therefore holds up only its own
deliveries. The process that made a move sends at once, and every server and worker picks up what is left.
"""

import logging
import threading
from collections import Counter
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from tools_app.calls import timing
from tools_app.calls.notifying import mailing, posting
from tools_app.models import Delivery, Webhook, WebhookPause
from tools_app.models.webhook import TEST_EVENT
from tools_app.runtime import database, shutdown, threads
from tools_app.runtime.process import per_process
from tools_app.signals import receiver_gone

logger = logging.getLogger(__name__)

AT_ONCE = 4  # For one receiver, from one process.
KEPT = timedelta(days=14)
LONGEST_PAUSE = timedelta(hours=1)
KEEPS_FAILING = 3  # Attempts in a row.

Receiver = str | None  # A webhook's id, or None for the mail.


class _Senders:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.busy: Counter[Receiver] = Counter()
        self.called_again: set[Receiver] = set()


_senders = per_process(_Senders)


def wake(receiver: Receiver) -> None:
    """Start sending what is due for the receiver. It returns at once."""
    senders = _senders()
    with senders.lock:
        if senders.busy[receiver] >= AT_ONCE:
            senders.called_again.add(receiver)  # Its threads may all have just found nothing.
            return
        senders.busy[receiver] += 1

    def work() -> None:
        try:
            send_due(receiver)
        finally:
            with senders.lock:
                senders.busy[receiver] -= 1
                is_wanted = receiver in senders.called_again
                senders.called_again.discard(receiver)
        if is_wanted:
            wake(receiver)

    try:
        threads.in_background(work)
    except RuntimeError:  # The system has no thread to spare. It stays due.
        with senders.lock:
            senders.busy[receiver] -= 1


def with_work() -> list[Receiver]:
    due = Delivery.objects.filter(due_at__lte=timezone.now()).order_by()
    return list(due.values_list("webhook", flat=True).distinct())


def paused_until(receiver: Receiver) -> datetime | None:
    """The end of the pause that a webhook's receiver has asked for, if that is still to come."""
    if receiver is None:
        return None
    pause = WebhookPause.objects.filter(pk=receiver, expires_at__gt=timezone.now())
    return pause.values_list("expires_at", flat=True).first()


def is_idle() -> bool:
    return not _senders().busy.total()


def send_due(receiver: Receiver) -> int:
    """Send on this thread until nothing is due, and return how many attempts that took."""
    made = 0
    while not (shutdown.has_begun() or paused_until(receiver)):
        delivery = _claim(receiver)
        if not delivery:
            break
        attempt(delivery)
        made += 1
    return made


def _claim(receiver: Receiver) -> Delivery | None:
    """Take the next one, by putting it off for as long as an attempt can take. If we die, it falls due again."""
    due = Delivery.objects.filter(webhook=receiver, due_at__lte=timezone.now()).order_by("due_at")
    while True:
        found = list(due.values_list("pk", "due_at")[: 2 * AT_ONCE])
        if not found:
            return None
        for key, due_at in found:
            lease = timezone.now() + timedelta(seconds=posting.SECONDS) + timing.heartbeat()
            if Delivery.objects.filter(pk=key, due_at=due_at).update(due_at=lease):
                return Delivery.objects.filter(pk=key).first()


def attempt(delivery: Delivery) -> None:
    """Try it once, and record what came of that."""
    webhook = Webhook.objects.select_related("url_variable", "secret").filter(pk=delivery.webhook_id).first()
    if delivery.webhook_id and not webhook:  # It was deleted just as the delivery was written.
        delivery.delete()
        return
    delivery.problem = _send(delivery, webhook)[:300]
    delivery.tried_at = timezone.now()
    again = delivery.tried_at + timing.delivery_backoff(delivery.attempts)
    goes_on = delivery.problem and again < delivery.give_up_at and (webhook is None or webhook.enabled)
    next_due_at = None
    if goes_on:
        next_due_at = again
        logger.warning("%s failed: %s", delivery, delivery.problem)
    elif delivery.problem:
        logger.warning("%s failed for the last time: %s", delivery, delivery.problem)
    # If somebody has asked for it again meanwhile, it stays due.
    rows = Delivery.objects.filter(pk=delivery.pk)
    outcome = {"attempts": F("attempts") + 1, "tried_at": delivery.tried_at, "problem": delivery.problem}
    if not rows.filter(due_at=delivery.due_at).update(due_at=next_due_at, **outcome):
        rows.update(**outcome)


def _send(delivery: Delivery, webhook: Webhook | None) -> str:
    """A crash counts as a failed attempt. Otherwise it would be tried for ever, and no page would say so."""
    try:
        if webhook:
            return posting.send(delivery, webhook)
        return mailing.send(delivery)
    except posting.Gone as gone:
        if webhook and delivery.event != TEST_EVENT:
            receiver_gone.send(Webhook, webhook=webhook)
            webhook.enabled = False
        return str(gone)
    except posting.SlowDown as slow_down:
        _pause(delivery.webhook_id, slow_down.seconds)
        return str(slow_down)
    except database.UNAVAILABLE:
        raise
    except Exception:
        logger.exception("%s crashed.", delivery)
        return "Sending crashed. The log says why."


def _pause(receiver: Receiver, seconds: float) -> None:
    """Of several answers that come at once, the one that asks for the longest pause counts."""
    seconds = min(max(seconds, timing.delivery_backoff(0).total_seconds()), LONGEST_PAUSE.total_seconds())
    end = timezone.now() + timedelta(seconds=seconds)
    WebhookPause.objects.bulk_create([WebhookPause(pk=receiver, expires_at=end)], ignore_conflicts=True)
    WebhookPause.objects.filter(pk=receiver, expires_at__lt=end).update(expires_at=end)


def lasting_problem(receiver: Receiver) -> str:
    """Why the receiver keeps failing, or nothing if its latest attempts weren't all failures."""
    tried = Delivery.objects.filter(webhook=receiver, tried_at__isnull=False).order_by("-tried_at")
    switched_on_at = _switched_back_on_at(receiver)
    if switched_on_at:  # What happened before then says nothing of its state now.
        tried = tried.filter(tried_at__gt=switched_on_at)
    latest, failures = list(tried.values_list("problem", "attempts")[:KEEPS_FAILING]), 0
    for problem, attempts in latest:
        if not problem:
            break
        failures += attempts
    if failures >= KEEPS_FAILING:
        return latest[0][0]
    return ""


def _switched_back_on_at(receiver: Receiver) -> datetime | None:
    records = Webhook.history.filter(id=receiver)
    last_off = records.filter(enabled=False).order_by("-history_id").values("history_id")[:1]
    since_then = records.filter(history_id__gt=last_off).order_by("history_id")
    moment: datetime | None = since_then.values_list("history_date", flat=True).first()
    return moment


def failing() -> list[tuple[Receiver, str]]:
    """The receivers that are switched on and keep failing, each with its problem."""
    troubled = Delivery.objects.filter(problem__gt="").exclude(webhook__enabled=False).order_by("webhook_id")
    receivers = troubled.values_list("webhook", flat=True).distinct()
    problems = [(each, lasting_problem(each)) for each in receivers]
    return [(each, problem) for each, problem in problems if problem]


def prune() -> None:
    old = Delivery.objects.filter(created_at__lt=timezone.now() - KEPT, due_at=None)
    batch = list(old.values_list("pk", flat=True)[:5000])
    if batch:
        Delivery.objects.filter(pk__in=batch).delete()
