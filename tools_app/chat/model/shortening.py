"""What to leave out when a provider refuses a request.

Providers share no code for "too long" or for "I can't read this picture". So we ask again with less, first without
the attachments and then without the earlier messages, and keep to the first request that works.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tools_app.chat.content import Attachment, Content
from tools_app.models import Message

FILE_NOTICE = "The model can't take the file {name}, so it was not shown it."
LENGTH_NOTICE = "The conversation has become too long for the model, so it no longer sees the earlier messages."


@dataclass(frozen=True)
class Attempt:
    first: int = 0  # The messages before this one are left out.
    refused: Sequence[Attachment] = ()

    @property
    def notices(self) -> list[str]:
        notices = [FILE_NOTICE.format(name=each.name) for each in self.refused]
        if self.first:
            notices.append(LENGTH_NOTICE)
        return notices

    def may_mend(self, failure: str) -> bool:
        """Some servers answer a picture with 404 or 500. A request that is too long gets one of the 400s."""
        if self.first:
            return failure == "rejected"
        return failure in ("rejected", "provider_error")


def attempts(messages: Sequence[Content]) -> Iterator[Attempt]:
    """Each leaves out more than the one before. The first leaves out nothing."""
    starts = [place for place, each in enumerate(messages) if each.role == Message.Role.USER]
    first = 0
    while True:
        yield Attempt(first)
        shown = [files for files in map(_shown_files, messages[first:]) if files]
        if shown:
            yield Attempt(first, shown[-1])
        if len(shown) > 1:
            yield Attempt(first, [each for files in shown for each in files])
        later = [start for start in starts if start > first]
        if not later:
            return
        first = later[len(later) * 2 // 3]


def _shown_files(message: Content) -> list[Attachment]:
    return [each for each in message.attachments if each.is_shown and not each.is_refused]
