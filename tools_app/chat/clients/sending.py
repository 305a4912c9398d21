"""What a client posts to a conversation: a new message, an edit, a wish to regenerate, or answers to approvals.

The AI SDK sends its whole history each time. Of a conversation that we know, the stored messages are the truth.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models.functions import Length

from tools_app.calls.checking import rate_limit
from tools_app.chat import content, conversations, tool_calls, turns, window
from tools_app.chat.clients import answers, importing
from tools_app.chat.clients.client_messages import ClientMessage, key_of
from tools_app.chat.content import Content
from tools_app.chat.conversations import State
from tools_app.chat.model.assistant import Assistant
from tools_app.definition.errors import Conflict, Refusal, Unavailable
from tools_app.models import ApplicationUser, Conversation, Message
from tools_app.people.tokens import Caller
from tools_app.runtime.masking import Mask

Role = Message.Role

MAX_MESSAGES = 2000
MAX_CHARS = 16_000_000
MAX_QUEUED = 10


class Stale(Conflict):
    code = "conversation_changed"

    def __init__(self) -> None:
        super().__init__("The conversation has changed elsewhere, so nothing was done. Load it again.")


@dataclass(frozen=True, kw_only=True)
class Post:
    conversation: str
    messages: list[dict[str, Any]]
    regenerates: bool = False
    message_id: str | None = None  # The message that is edited, regenerated or answered.
    last_seen: str | None = None  # The last message that the client had, before it cut any.
    project: str | None = None
    items: list[str] | None = None


@dataclass(frozen=True)
class Sent:
    """The reply that the client is now to be told of."""

    reply: Message
    feed: turns.Feed | None = None  # If this request has started its turn.
    known: ClientMessage | None = None  # What the client already has of it.


class _Outline:
    """All that placing a new message needs to know of the stored ones, from one statement."""

    def __init__(self, conversation: Conversation) -> None:
        rows = list(conversation.messages.values_list("key", "state", "chars", Length("ciphertext")))
        self.keys = {key for key, _, _, _ in rows}
        self.states = Counter(state for _, state, _, _ in rows)
        self.chars = sum(chars for _, _, chars, _ in rows)
        self.has_secrets = any(encrypted for _, _, _, encrypted in rows)


def send(caller: Caller, agent_id: str, post: Post) -> Sent:
    """Raises `Refusal`, and has then changed no message."""
    rate_limit.count(caller.user.pk)  # A turn costs money even if it calls no tool, so it counts like a call.
    if not turns.has_room(caller.user.pk):
        raise Unavailable("This server is stopping, or is answering as many messages as it can.", retry_after=2)
    return _Sending(caller, Assistant.of(caller.user, agent_id, post.conversation), post).send()


class _Sending:
    def __init__(self, caller: Caller, assistant: Assistant, post: Post) -> None:
        self.caller, self.assistant, self.post = caller, assistant, post
        # Only an administrator gives instructions.
        self.messages = [each for each in post.messages if each.get("role") != "system"]
        if not self.messages:
            raise importing.NothingToAnswer
        self.last = ClientMessage.read(self.messages[-1])
        self.where = {"user": caller.user, "agent_id": assistant.agent.pk, "key": post.conversation}
        self.claimed: Message | None = None

    def send(self) -> Sent:
        conversation = Conversation.objects.filter(**self.where).first()
        if conversation is None and self.post.last_seen:
            raise conversations.Gone  # It has been deleted on another page.
        if conversation is None:
            history = [*map(ClientMessage.read, self.messages[:-1]), self.last]
            conversation = importing.begin(self.where, history, self.assistant)
        answered = self._answered_message()
        if answered:
            return self._go_on_with(conversation, answered)
        new = self._new_messages(conversation)
        with self._changing(conversation) as conversation:
            reply = self._place(conversation, new)
        return self._started(reply)

    @contextlib.contextmanager
    def _changing(self, conversation: Conversation) -> Iterator[Conversation]:
        with conversations.locked(conversation.pk) as conversation:
            self._set_context(conversation)
            conversation.is_confined = bool(ApplicationUser.only_agent_of(self.caller.user))
            yield conversation
            self.claimed = conversations.advance(conversation)

    def _set_context(self, conversation: Conversation) -> None:
        """The SDK sends a message's own `body` only once. A call without it would no longer be the same call."""
        post = self.post
        is_new_message = self.last.role == Role.USER and not (post.regenerates or post.message_id)
        if is_new_message or post.project is not None:
            conversation.project = post.project or ""
        if is_new_message or post.items is not None:
            conversation.context_items = post.items

    def _started(self, reply: Message, known: ClientMessage | None = None) -> Sent:
        if self.claimed is None:
            return Sent(reply, known=known)
        feed = turns.start(self.claimed, self.assistant)
        if self.claimed.pk == reply.pk:
            return Sent(self.claimed, feed, known)
        return Sent(reply, known=known)

    # A reply that is to go on.

    def _answered_message(self) -> ClientMessage | None:
        """The reply that the client's answers are in. It may be an earlier one than the last."""
        if self.post.regenerates:
            return None
        if self.post.message_id and self.post.message_id != self.last.key:
            for each in self.messages:
                if each.get("id") == self.post.message_id and each.get("role") == Role.ASSISTANT:
                    return ClientMessage.read(each)
        if self.last.role == Role.ASSISTANT:
            return self.last
        return None

    def _go_on_with(self, conversation: Conversation, sent: ClientMessage) -> Sent:
        with conversations.locked(conversation.pk) as conversation:
            reply = self._stored_reply(conversation, sent)
            said = content.of(reply)
            tool_calls.refresh(said.tool_calls, conversation.user_id)
            if reply.state != State.RUNNING:  # A nested call that is answered now could not be found later.
                self._store(conversation, reply, said)
        answers.apply(sent.parts, said, self.caller)

        with self._changing(conversation) as conversation:
            is_last = conversations.next_number(conversation) == reply.number + 1
            unfinished = conversation.messages.filter(pk=reply.pk, state__in=[State.FAILED, State.STOPPED])
            if is_last:
                unfinished.update(state=State.QUEUED, interruptions=0)
        return self._started(reply, sent)

    @staticmethod
    def _stored_reply(conversation: Conversation, sent: ClientMessage) -> Message:
        """A frontend may have given the reply an id of its own. It is then known by its tool calls."""
        replies = conversation.messages.filter(role=Role.ASSISTANT).order_by("number")
        reply = replies.filter(key=sent.key).first()
        if reply:
            return reply
        reply = replies.last()
        shown = {part.tool_call_id for part in sent.parts}
        if reply and any(each.id in shown for each in content.starred(reply).tool_calls):
            return reply
        raise Stale

    @staticmethod
    def _store(conversation: Conversation, reply: Message, said: Content) -> None:
        if any(each.nested for each in said.tool_calls):
            columns = content.as_columns(said, window.Window(conversation, reply).mask)
            conversation.messages.filter(pk=reply.pk).update(**columns)

    # The user's words.

    def _new_messages(self, conversation: Conversation) -> list[tuple[ClientMessage, Content]]:
        """The last message, after any just before it that have never reached us. This stores their attachments."""
        if self.last.role != Role.USER:
            return []
        sent = [self.last]
        for each in reversed(self.messages[-MAX_QUEUED:-1]):
            key = key_of(each.get("id"))
            if each.get("role") != Role.USER or key in ("", *(later.key for later in sent)):
                break
            if conversation.messages.filter(key=key).exists():
                break
            sent.insert(0, ClientMessage.read(each))
        importing.require_few_attachments(sent)
        new = []
        for each in sent[:-1]:
            with contextlib.suppress(Refusal):  # It was refused before, and must not block every later message.
                new.append((each, importing.from_the_user(each, self.assistant)))
        return [*new, (self.last, importing.from_the_user(self.last, self.assistant))]

    def _place(self, conversation: Conversation, new: list[tuple[ClientMessage, Content]]) -> Message:
        """Store what is new, cut what it replaces, and return the reply to it."""
        outline = _Outline(conversation)
        stored = self._stored_last(conversation, outline)
        if stored is None and not new:
            raise Stale
        mask = Mask()
        if outline.has_secrets:
            mask = conversations.known_secrets(conversation)
        if stored is None:
            return _add(conversation, [each for each in new if each[0].key not in outline.keys], outline, mask)
        if stored.role != self.last.role:
            raise _id_taken()

        later = list(conversation.messages.filter(number__gt=stored.number).order_by("number").defer("content"))
        is_unchanged = not new or stored.digest == self.last.digest
        is_named = self.post.message_id == stored.key
        if not self.post.regenerates:
            has_gone_on = any(each.role == Role.USER for each in later)
            if is_unchanged and later and later[0].role == Role.ASSISTANT and not (is_named and has_gone_on):
                return later[0]  # It has been sent twice.
            if not (is_named or is_unchanged):
                raise _id_taken()
        self._require_seen(later)
        if not is_unchanged:
            conversations.cut(conversation, stored.number)
            return _add(conversation, new[-1:], _Outline(conversation), mask)
        ended_calls = None
        if stored.role == Role.ASSISTANT:  # What is regenerated is a reply that came by itself.
            if not later or later[0].role == Role.USER:
                raise Stale
            ended_calls = content.starred(later[0]).ended_calls
        conversations.cut(conversation, stored.number + 1)
        return conversations.queue_reply(conversation, ended_calls)

    def _stored_last(self, conversation: Conversation, outline: _Outline) -> Message | None:
        """Without an id, a message counts as sent before only while the same words wait for their reply."""
        if self.last.key in outline.keys:
            return conversation.messages.get(key=self.last.key)
        if self.last.key or not outline.states.keys() & {State.QUEUED, State.RUNNING}:
            return None
        unfinished = conversation.messages.filter(state__in=[State.QUEUED, State.RUNNING])
        asked_at = [number - 1 for number in unfinished.values_list("number", flat=True)]
        return conversation.messages.filter(number__in=asked_at, digest=self.last.digest).first()

    def _require_seen(self, to_cut: list[Message]) -> None:
        """A page that is behind must not cut what the user has written on another."""
        keys = [each.key for each in to_cut]
        if self.post.last_seen in keys:
            to_cut = to_cut[keys.index(self.post.last_seen) + 1 :]
        elif self.post.last_seen is None and self.post.message_id:
            return  # The AI SDK doesn't say what it has cut.
        if any(each.role == Role.USER for each in to_cut):
            raise Stale


def _add(
    conversation: Conversation, new: list[tuple[ClientMessage, Content]], outline: _Outline, mask: Mask
) -> Message:
    rows = []
    for number, (sent, said) in enumerate(new, start=len(outline.keys)):
        rows.append(conversations.new_message(conversation, number, said, mask, digest=sent.digest))
        rows[-1].key = sent.key or rows[-1].key
    reply = conversations.new_reply(conversation, len(outline.keys) + len(rows))
    if reply.number >= MAX_MESSAGES or outline.chars + sum(row.chars for row in rows) > MAX_CHARS:
        limits = f"{MAX_MESSAGES:,} messages or {MAX_CHARS:,} characters"
        raise Conflict(f"A conversation may have {limits}. Start a new one.", code="conversation_full")
    if outline.states[State.QUEUED] >= MAX_QUEUED:
        raise Conflict(f"{MAX_QUEUED} messages are waiting for their answers. Wait for those, or stop the turn.")
    Message.objects.bulk_create([*rows, reply])
    return reply


def _id_taken() -> Conflict:
    return Conflict("Another message of this conversation has the same id. To edit it, name it in `messageId`.")
