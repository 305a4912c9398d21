"""The latest messages of a conversation, which are those that a turn gives to the model."""

from tools_app.chat import content, conversations
from tools_app.chat.content import Content
from tools_app.models import Conversation, Message
from tools_app.runtime.masking import Mask

# The model gets at least this many, and at most half as many again. The first of them stays the same for a while, which
# lets a provider cache the request.
LEAST_MESSAGES = 100


class Window:
    def __init__(self, conversation: Conversation, reply: Message) -> None:
        stride = LEAST_MESSAGES // 2
        first = max(conversation.first_for_model, (reply.number - LEAST_MESSAGES) // stride * stride)
        earlier = conversation.messages.filter(number__gte=first, number__lt=reply.number).order_by("number")
        self._rows = list(earlier)
        self.is_shortened = first > 0
        self.reply = content.of(reply)
        self.messages = [*map(content.of, self._rows), self.reply]
        self.left_out = 0  # How many of these have turned out not to fit the model.
        # Only these can change, unless there is a secret input, which any message may quote.
        self._changeable = {place for place, each in enumerate(self.messages) if _may_change(each)}

    @property
    def mask(self) -> Mask:
        return content.mask_for(self.messages)

    def store(self, conversation: Conversation) -> None:
        """Store what a turn has changed in the earlier messages."""
        if self.left_out:
            conversation.first_for_model = self._rows[self.left_out].number
        mask = self.mask
        for place, (row, message) in enumerate(zip(self._rows, self.messages, strict=False)):
            if mask.secrets or place in self._changeable:
                columns = content.as_columns(message, mask)
                if columns["content"] != row.content:
                    Message.objects.filter(pk=row.pk, attempt=row.attempt).update(**columns)
            if mask.secrets and row.number == 0:
                conversation.title = conversations.title_of(message, mask)


def _may_change(message: Content) -> bool:
    return bool(message.attachments) or any(each.is_behind for each in message.tool_calls)
