"""A user's attachments become their files, and the model is told each one's id."""

import base64
import contextlib
import re

from django.utils.functional import cached_property

from tools_app.calls import files
from tools_app.calls.telling import model_output
from tools_app.chat.assistant import Assistant
from tools_app.chat.history import Message, Part
from tools_app.chat.tool_calls import BUDGET_CHARS
from tools_app.definition import file_names
from tools_app.definition.errors import Refusal
from tools_app.definition.file import File
from tools_app.files import inline, store
from tools_app.models import StoredFile

MAX_STORED = 100  # The client sends the whole conversation each time, so only this many of the latest are stored.
MAX_FETCHED_BYTES = 8 * 2**20  # This much of the uploaded files, in all, is read in order to show it to the model.

_TEXT = re.compile(r"text/.*|.*(json|xml|yaml)")


def store_all(messages: list[Message], assistant: Assistant) -> None:
    """Put a note beside each file part. The part itself stays only if the model should see the content."""
    attachments = _Attachments(assistant)
    for message in reversed(messages):
        if message.role == "user":
            message.parts = [each for part in message.parts for each in attachments.instead_of(part)]


class _Attachments:
    def __init__(self, assistant: Assistant) -> None:
        self._speaker, self._user = assistant, assistant.user
        self._count = self._fetched_bytes = 0

    @cached_property
    def _has_tool_for_files(self) -> bool:
        """A model that searches for its tools may yet find one."""
        return self._speaker.searches or any(each.tool._parser.takes_files for each in self._speaker.offers.values())

    def instead_of(self, part: Part) -> list[Part]:
        if part.type != "file":
            return [part]
        self._count += 1
        if inline.is_data_url(part.url):
            return self._sent_inline(part)
        key = files.id_in(part.url)
        if not key:
            return [part]  # `history` refuses it.
        if self._count > MAX_STORED:
            return [_note(f"id {key}")]
        row = store.own([key], self._user).get(key)
        if not row:
            return [_note("it is deleted, or is not theirs")]
        return [_note(model_output.of_file(row.described)), *self._fetched(row)]

    def _sent_inline(self, part: Part) -> list[Part]:
        try:
            file = inline.from_data_url(part.url, part.filename or "")
        except ValueError as error:
            raise Refusal(f"An attachment can't be read. {error}") from None
        if self._count > MAX_STORED:
            return [_shown(file)]
        try:
            row = store.save_once(file, self._user)
        except Refusal as refusal:
            if self._has_tool_for_files:
                note = [_note(f"it could not be stored for tools. {refusal.detail}")]
            else:
                note = []
            return [*note, _shown(file)]
        named = _note(model_output.of_file(row.described))
        if _suits_a_model(row) or not self._has_tool_for_files:
            return [named, _shown(file)]
        return [named]

    def _fetched(self, row: StoredFile) -> list[Part]:
        if _suits_a_model(row) and self._fetched_bytes + row.size <= MAX_FETCHED_BYTES:
            self._fetched_bytes += row.size
            with contextlib.suppress(Refusal):
                return [_shown(store.as_file(row.described))]
        return []


def _shown(file: File) -> Part:
    """The content, in the one form of a `data:` URL that pydantic-ai reads, or else why the model can't have it."""
    content = file.read()
    if file_names.is_false_picture(file.media_type, content):
        return Part(type="text", text="[The attached file can't be shown to you, because it is not a picture.]")
    if _TEXT.fullmatch(file.media_type):
        try:
            content.decode()
        except UnicodeDecodeError:
            return Part(type="text", text="[The attached file can't be shown to you, because it is not UTF-8 text.]")
    url = f"data:{file.media_type};base64,{base64.b64encode(content).decode()}"
    return Part.model_validate({"type": "file", "url": url, "mediaType": file.media_type})


def _suits_a_model(row: StoredFile) -> bool:
    """Whether models commonly take such a file. One that a provider refuses would fail every later turn too."""
    is_short_text = row.media_type == "text/plain" and row.size <= BUDGET_CHARS
    return is_short_text or row.media_type in (*file_names.PICTURES, "application/pdf")


def _note(about: str) -> Part:
    return Part(type="text", text=f"[The user attached a file: {about}]")
