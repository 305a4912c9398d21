"""The one place where a conversation, or the state of one of its messages, changes.

Each function takes a conversation that `locked` has given, and `advance` must come last. A conversation has at most one
running reply. Its turn shows life by moving `due_at`, and if that passes, another process takes the reply over.
"""

import contextlib
import uuid
from collections.abc import Iterator

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.text import Truncator

from tools_app.calls import timing
from tools_app.calls.notifying import outbox
from tools_app.chat import content, cut_calls
from tools_app.chat.content import Content
from tools_app.definition.errors import NotFound
from tools_app.models import Call, Conversation, Message, StoredFile
from tools_app.runtime import shutdown
from tools_app.runtime.masking import Mask

State = Message.State

MAX_INTERRUPTIONS = 3  # A reply that keeps killing its process must not be tried for ever.
TITLE_CHARS = 80


class Gone(NotFound):
    def __init__(self) -> None:
        super().__init__("There is no such conversation of yours.")


@contextlib.contextmanager
def locked(conversation_id: int) -> Iterator[Conversation]:
    with transaction.atomic():
        conversation = Conversation.objects.select_for_update().filter(pk=conversation_id).first()
        if conversation is None:
            raise Gone
        yield conversation


def new_message(
    conversation: Conversation, number: int, said: Content, mask: Mask | None = None, **fields: object
) -> Message:
    """An unsaved message. The files that it names stay for as long as the conversation."""
    mask = mask or Mask()
    if number == 0:
        conversation.title = title_of(said, mask)
    file_ids = [each.file_id for each in said.attachments if each.file_id and each.name]
    if file_ids:
        conversation.files.add(*StoredFile.objects.filter(pk__in=file_ids))
    conversation.updated_at = timezone.now()
    columns = {"key": uuid.uuid4().hex, **content.as_columns(said, mask), **fields}
    return Message(conversation=conversation, number=number, role=said.role, **columns)


def known_secrets(conversation: Conversation) -> Mask:
    return content.mask_for(map(content.of, conversation.messages.exclude(ciphertext="")))


def title_of(first: Content, mask: Mask) -> str:
    words = " ".join(step.text for step in first.steps).strip() or " ".join(each.name for each in first.attachments)
    return Truncator(" ".join(mask(words).split())).chars(TITLE_CHARS)[:TITLE_CHARS]


def next_number(conversation: Conversation) -> int:
    last = conversation.messages.order_by("number").values_list("number", flat=True).last()
    if last is None:
        return 0
    return last + 1


def new_reply(conversation: Conversation, number: int, ended_calls: dict[str, str] | None = None) -> Message:
    said = Content(role=Message.Role.ASSISTANT, ended_calls=ended_calls or {})
    return new_message(conversation, number, said, state=State.QUEUED)


def queue_reply(conversation: Conversation, ended_calls: dict[str, str] | None = None) -> Message:
    reply = new_reply(conversation, next_number(conversation), ended_calls)
    reply.save()
    return reply


def cut(conversation: Conversation, number: int) -> None:
    """Delete the message with this number, and all after it. A turn that is writing one of them then ends."""
    messages = conversation.messages.filter(number__gte=number).order_by("number")
    for message in messages.select_for_update():
        cut_calls.add(conversation, content.starred(message).tool_calls)
    messages.delete()
    if conversation.first_for_model >= number:
        conversation.first_for_model = 0


def stop(conversation: Conversation) -> None:
    """End the unfinished replies. Their calls go on, but the conversation no longer goes on by itself for them."""
    unfinished = conversation.messages.filter(state__in=Message.UNFINISHED)
    for reply in unfinished.select_for_update():
        asked = content.starred(reply).tool_calls
        cut_calls.add(conversation, [each for each in asked if not each.status])
        for tool_call in asked:
            conversation.awaited.pop(tool_call.call_id, None)
        conversation.updated_at = timezone.now()
    unfinished.update(state=State.STOPPED)


def delete(conversations: QuerySet[Conversation]) -> None:
    """Their calls stay on record. Their files are deleted soon, unless something else uses them."""
    with transaction.atomic():
        ids = list(conversations.select_for_update().order_by("pk").values_list("pk", flat=True))
        StoredFile.objects.filter(conversations__in=ids).whole().update(due_at=timezone.now())
        Conversation.objects.filter(pk__in=ids).delete()


def advance(conversation: Conversation, *, is_unprompted: bool = False) -> Message | None:
    """Claim the reply that is next, if there is one and no turn is running. The caller must then start its turn."""
    unfinished = list(conversation.messages.filter(state__in=Message.UNFINISHED).order_by("number"))
    running = next((each for each in unfinished if each.state == State.RUNNING), None)
    if running and conversation.due_at and conversation.due_at > timezone.now():
        conversation.save()
        return None
    if running:
        running.interruptions += 1
    reply = running or _next_reply(conversation, unfinished)
    if reply is None:
        _rest(conversation, has_open_reply=bool(unfinished))
        return None

    reply.state = State.RUNNING
    reply.attempt += 1
    reply.is_unprompted = is_unprompted
    reply.save(update_fields=["state", "attempt", "interruptions", "is_unprompted"])
    conversation.status = Conversation.Status.RUNNING
    conversation.updated_at = timezone.now()
    conversation.due_at = conversation.updated_at + timing.heartbeat_timeout()
    conversation.save()
    return reply


def show_life(conversation_id: int) -> None:
    running = Conversation.objects.filter(pk=conversation_id, status=Conversation.Status.RUNNING)
    running.update(due_at=timezone.now() + timing.heartbeat_timeout())


def _next_reply(conversation: Conversation, unfinished: list[Message]) -> Message | None:
    queued = [each for each in unfinished if each.state == State.QUEUED]
    if queued:
        if len(queued) < len(unfinished):  # The user has written on, so an earlier reply no longer waits.
            conversation.messages.filter(state=State.WAITING).update(state=State.DONE)
        return queued[0]
    moved = moved_calls(conversation)
    for call_id, call in moved.items():  # Each move starts one turn at most, even if that turn never reads the call.
        if call is None or call.is_final:
            del conversation.awaited[call_id]
        else:
            conversation.awaited[call_id] = call.version
    if unfinished:
        return unfinished[0] if moved else None
    ended = {call_id: f"{call.tool_id} ({call.status})" for call_id, call in moved.items() if call and call.is_final}
    if ended:
        return queue_reply(conversation, ended)
    return None


def moved_calls(conversation: Conversation) -> dict[str, Call | None]:
    """The awaited calls that have moved since a turn saw them, by id. One that has been deleted is None."""
    if not conversation.awaited:
        return {}
    calls = Call.objects.only("status", "version", "tool_id").filter(pk__in=list(conversation.awaited))
    found = {str(call.pk): call for call in calls}
    return {
        call_id: found.get(call_id)
        for call_id, version in conversation.awaited.items()
        if call_id not in found or found[call_id].version != version
    }


def _rest(conversation: Conversation, *, has_open_reply: bool) -> None:
    """A call that moves makes its conversation due at once. If that process dies first, the second look notices."""
    if conversation.awaited or has_open_reply:
        now = timezone.now()
        if conversation.status == Conversation.Status.WAITING:
            conversation.due_at = now + timing.second_look(now - conversation.updated_at)
        else:  # Until we commit, a call that moves finds no waiting conversation to wake.
            conversation.due_at = now
        conversation.status = Conversation.Status.WAITING
    else:
        conversation.status = Conversation.Status.IDLE
        conversation.due_at = None
    conversation.save()


def end_turn(conversation: Conversation, reply: Message, said: Content, *, has_spoken: bool) -> Message | None:
    """`advance`, for a turn that has just stored its reply. Webhooks are told if no client was waiting for that."""
    conversation.updated_at = timezone.now()
    next_reply = None
    if shutdown.has_begun():
        _leave_to_another_process(conversation)
    else:
        has_a_client = reply.state == State.WAITING and not reply.is_unprompted
        is_prompted = has_a_client or next_number(conversation) > reply.number + 1
        next_reply = advance(conversation, is_unprompted=not is_prompted)

    is_news = reply.state == State.FAILED or (has_spoken and reply.state != State.QUEUED)
    if is_news and reply.is_unprompted:
        call_ids = [*said.ended_calls, *(each.call_id for each in said.tool_calls if each.call_id)]
        tool_ids = set(Call.objects.filter(pk__in=call_ids).values_list("tool_id", flat=True))
        outbox.conversation_continued(conversation, reply, tool_ids)
    return next_reply


def _leave_to_another_process(conversation: Conversation) -> None:
    conversation.due_at = timezone.now()
    if not conversation.messages.filter(state=State.QUEUED).exists():
        conversation.status = Conversation.Status.WAITING
    conversation.save()
