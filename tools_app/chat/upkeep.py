"""Keeps conversations going when no client is there, and deletes old ones. Every web process and worker does this."""

import contextlib
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from tools_app.calls import timing
from tools_app.chat import conversations, turns
from tools_app.models import Call, Conversation, Origin
from tools_app.signals import call_moved

BATCH = 100


@receiver(call_moved)
def _wake(call: Call, **kwargs: Any) -> None:
    """This process may be a command that ends in a moment, so it leaves the turn to a sweeper."""
    if call.origin == Origin.CHAT and call.parent_id is None and call.version:
        its_own = Conversation.objects.filter(user=call.user_id, agent_id=call.agent_id, key=call.conversation)
        its_own.filter(status=Conversation.Status.WAITING).update(due_at=timezone.now())


def sweep() -> int:
    """Take up the conversations that are due, and return for how many a turn has started."""
    started = 0
    due = Conversation.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    for conversation_id in due.values_list("pk", flat=True)[:BATCH]:
        if not turns.has_room():
            break
        started += turns.take_up(conversation_id, is_unprompted=True)
    _prune()
    return started


def _prune() -> None:
    cutoff = timing.retention_cutoff()
    if cutoff is None:
        return
    old = Conversation.objects.filter(updated_at__lt=cutoff, due_at=None)
    batch = list(old.values_list("pk", flat=True)[:BATCH])
    if batch:
        conversations.delete(old.filter(pk__in=batch))


def stop_after_restore() -> None:
    """Each of these may have gone on since the backup, and would make the same calls a second time."""
    for conversation_id in list(Conversation.objects.exclude(due_at=None).values_list("pk", flat=True)):
        with contextlib.suppress(conversations.Gone), conversations.locked(conversation_id) as conversation:
            conversations.stop(conversation)
            conversation.awaited = {}
            conversations.advance(conversation)
