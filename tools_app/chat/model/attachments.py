"""A user's attachments become their files. The model is told each one's id, and is shown those that it can read."""

import base64
import contextlib
import re
from collections.abc import Sequence

from pydantic_ai import messages as ai

from tools_app.calls import files
from tools_app.calls.telling import model_output
from tools_app.chat.content import Attachment, Content
from tools_app.chat.model.assistant import Assistant
from tools_app.chat.tool_calls import BUDGET_CHARS
from tools_app.definition import file_names
from tools_app.definition.errors import Refusal
from tools_app.definition.file import File
from tools_app.files import inline, store
from tools_app.models import StoredFile
from tools_app.models.fields import User

MAX_SHOWN_BYTES = 8 * 2**20  # This much of the latest files, in all, is read in order to show it to the model.

_TEXT = re.compile(r"text/.*|.*(json|xml|yaml)")


def accept(url: str, filename: str, assistant: Assistant) -> Attachment:
    """Store what a client has attached, or find it among the user's uploads. Raises `Refusal`."""
    if inline.is_data_url(url):
        return _sent_inline(url, filename, assistant)
    file_id = files.id_in(url)
    if not file_id:  # With any other URL, a user could have this server fetch any address.
        raise Refusal("A file must be sent as a data: URL, or by the url that its upload gave.")
    row = store.own([file_id], assistant.user).get(file_id)
    if not row:
        return Attachment(type="file", file_id=file_id)
    return _stored(row, is_shown=_suits_a_model(row))


def _sent_inline(url: str, filename: str, assistant: Assistant) -> Attachment:
    try:
        file = inline.from_data_url(url, filename)
    except ValueError as error:
        raise Refusal(f"An attachment can't be read. {error}") from None
    # A model that searches for its tools may yet find one.
    has_tool = assistant.searches or any(each.tool._parser.takes_files for each in assistant.offers.values())
    try:
        row = store.save_once(file, assistant.user)
    except Refusal as refusal:
        attachment = Attachment(type="file", name=file.name, media_type=file.media_type, is_shown=True)
        attachment.data_url = f"data:{file.media_type};base64,{base64.b64encode(file.read()).decode()}"
        if has_tool:
            attachment.problem = refusal.detail
        return attachment
    return _stored(row, is_shown=_suits_a_model(row) or not has_tool)


def _stored(row: StoredFile, *, is_shown: bool) -> Attachment:
    return Attachment(type="file", name=row.name, media_type=row.media_type, file_id=str(row.pk), is_shown=is_shown)


def _suits_a_model(row: StoredFile) -> bool:
    is_short_text = row.media_type == "text/plain" and row.size <= BUDGET_CHARS
    return is_short_text or row.media_type in (*file_names.PICTURES, "application/pdf")


class Reader:
    """The attachments of some messages, read once for a whole turn."""

    def __init__(self, messages: Sequence[Content] = (), user: User | None = None) -> None:
        latest_first = [each for message in reversed(messages) for each in message.attachments if each.file_id]
        self._rows: dict[str, StoredFile] = {}
        if latest_first:
            self._rows = store.own([each.file_id for each in latest_first], user)
        self._shown: dict[str, ai.UserContent] = {}
        room = MAX_SHOWN_BYTES
        for each in latest_first:
            row = self._rows.get(each.file_id)
            if row and each.is_shown and not each.is_refused and row.size <= room:
                room -= row.size
                with contextlib.suppress(Refusal):
                    self._shown[each.file_id] = _shown(store.as_file(row.described))

    def for_model(self, attachment: Attachment, *, is_refused: bool) -> list[ai.UserContent]:
        said: list[ai.UserContent] = []
        about = self._about(attachment)
        if about:
            said.append(f"[The user attached a file: {about}]")
        if is_refused:
            said.append("[The attached file can't be shown to you. Tell the user so, if they ask about it.]")
        elif attachment.data_url:
            said.append(_shown(inline.from_data_url(attachment.data_url, attachment.name)))
        elif attachment.is_shown and attachment.file_id in self._shown:
            said.append(self._shown[attachment.file_id])
        return said

    def _about(self, attachment: Attachment) -> str:
        if attachment.data_url:
            return attachment.problem and f"it could not be stored for tools. {attachment.problem}"
        row = self._rows.get(attachment.file_id)
        if row:
            return model_output.of_file(row.described)
        return "it is deleted, or is not theirs"


def _shown(file: File) -> ai.UserContent:
    """The content, or else why the model can't have it."""
    content = file.read()
    if file_names.is_false_picture(file.media_type, content):
        return "[The attached file can't be shown to you, because it is not a picture.]"
    if _TEXT.fullmatch(file.media_type):
        try:
            content.decode()
        except UnicodeDecodeError:
            return "[The attached file can't be shown to you, because it is not UTF-8 text.]"
    return ai.BinaryContent(content, media_type=file.media_type)
