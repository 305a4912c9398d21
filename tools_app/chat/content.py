"""What a message holds. This is the stored form, so it depends on neither pydantic-ai's types nor the AI SDK's."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from tools_app.definition import plain_json
from tools_app.models import Message, Status, encryption
from tools_app.models.call import WAITING
from tools_app.runtime.masking import Mask

NO_OUTCOME = "There is no record of this call's outcome. It may not have run. Do not repeat it unless the user asks."
UNKNOWN = "unknown"  # The status of a call that is not on record.


def new_id() -> str:
    return secrets.token_hex(8)


class Echo(BaseModel):
    """What a provider has attached to a part of its reply, and wants back with it."""

    id: str | None = None
    signature: str | None = None
    provider_name: str | None = None
    provider_details: dict[str, Any] | None = None


class Text(BaseModel):
    type: Literal["text", "reasoning"]
    text: str = ""
    echo: Echo | None = None


class Attachment(BaseModel):
    type: Literal["file"]
    name: str = ""
    media_type: str = ""
    file_id: str = ""
    data_url: str = ""  # The content itself, if it could not be stored as a file,
    problem: str = ""  # and why not.
    is_shown: bool = False  # The model gets the content, and not only a note.
    is_refused: bool = False  # The model's provider would not take the content.


class ToolCall(BaseModel):
    """A tool call that the model has asked for, and how it stood when we last looked.

    It has no `call_id` if it was refused, if it is a search for tools, or if it has yet to be submitted.
    """

    type: Literal["tool"]
    id: str
    name: str
    tool_id: str = ""  # What `name` meant to the model. An alias may since have gone to another tool.
    args: Any = None  # As the model wrote them.
    starred_args: dict[str, Any] | None = None  # These are stored in clear instead, if `args` may hold a secret.
    secrets: list[str] = []
    echo: Echo | None = None

    key: str = ""  # The call's idempotency key. It is stored before the call is submitted.
    fingerprint: str = ""
    call_id: str = ""
    is_repeat: bool = False  # It stands for a call that an earlier reply has made.
    is_told: bool = False  # The model has been given `text`, even if the call was unfinished.

    status: str = ""
    input: Any = None  # As the user is shown them, with the fixed inputs and with stars for secrets.
    text: str = ""  # What the model is told.
    reason: str = ""  # For a denial.
    progress: str | None = None
    items: Any = None
    files: list[dict[str, Any]] = []
    action: dict[str, Any] | None = None
    is_paused: bool = False  # It waits for the last of `nested`.
    nested: list["ToolCall"] = []  # The calls that it has made which have needed a person.

    def name_among(self, aliases: Mapping[str, str]) -> str:
        """What the model should call its tool today. `aliases` are the agent's, by the tools' ids."""
        if self.tool_id in ("", self.name):
            return self.name
        return aliases.get(self.tool_id, self.tool_id)

    @property
    def is_waiting(self) -> bool:
        return self.status in WAITING

    @property
    def is_behind(self) -> bool:
        """Whether the stored call may have more to tell. For a denial, that is the reason."""
        if self.status in (Status.SUCCEEDED, Status.FAILED, Status.CANCELLED, Status.EXPIRED, UNKNOWN):
            return any(each.is_behind for each in self.nested)
        return bool(self.call_id or self.key)

    @property
    def outcome(self) -> Literal["success", "failed", "denied"]:
        if self.status == Status.DENIED:
            return "denied"
        if self.status in ("", UNKNOWN, Status.FAILED, Status.CANCELLED, Status.EXPIRED):
            return "failed"
        return "success"


Part = Annotated[Text | Attachment | ToolCall, Field(discriminator="type")]


class Step(BaseModel):
    """What the model has said in answer to one request. A user's message is a single step."""

    id: str = Field(default_factory=new_id)
    parts: list[Part] = []
    is_whole: bool = True  # It is false while the model is speaking, and stays so if the model was cut off.
    speaker: dict[str, str | None] = {}  # The provider and the model.

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.type == "text")


class Content(BaseModel):
    role: str
    steps: list[Step] = []
    ended_calls: dict[str, str] = {}  # If a reply answers no message, the tools of the calls that prompted it, by id.
    input_tokens: int = 0
    output_tokens: int = 0
    notices: list[str] = []
    error: dict[str, str] | None = None  # A code and a message.
    # The secret inputs that are hidden in its text. They stay hidden when the call that had them has been cut.
    quoted_secrets: list[str] = Field(default=[], exclude=True)

    @property
    def parts(self) -> Iterator[Part]:
        return (part for step in self.steps for part in step.parts)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self.parts if isinstance(part, Attachment)]

    def as_json(self, mask: Mask | None = None) -> dict[str, Any]:
        """With a `mask`, nothing in it is a secret input."""
        data = self.model_dump(exclude_defaults=True)
        for part in (part for step in data.get("steps", ()) for part in step.get("parts", ())):
            if part["type"] == "tool":
                _drop_reasons(part)
            if mask is not None:
                _hide_secrets(part, mask)
        return data


def _drop_reasons(tool_call: dict[str, Any]) -> None:
    """A reviewer's reason is read from the call each time, so that erasing the reviewer leaves no copy here."""
    if tool_call.get("status") == Status.DENIED and tool_call.get("call_id"):
        tool_call.pop("reason", None)
        tool_call["text"] = "The call was denied."
    for nested in tool_call.get("nested", ()):
        _drop_reasons(nested)


def _hide_secrets(part: dict[str, Any], mask: Mask) -> None:
    if "starred_args" in part:
        part["args"] = part["starred_args"]
    part.pop("secrets", None)
    if part["type"] in ("text", "reasoning") and "text" in part:
        part["text"] = mask(part["text"])


def mask_for(messages: Iterable[Content]) -> Mask:
    """Hides the secret inputs of these messages' calls. The user may have typed one, and the model may repeat it."""
    found = []
    for message in messages:
        found += message.quoted_secrets
        found += [secret for each in message.tool_calls for secret in each.secrets]
    return Mask(sent=found)


def as_columns(content: Content, mask: Mask) -> dict[str, Any]:
    """The values to store in a `Message`."""
    real, starred = content.as_json(), content.as_json(mask)
    ciphertext = ""
    if real != starred:
        texts = "\n".join(part.text for part in content.parts if isinstance(part, Text))
        real["quoted_secrets"] = [secret for secret in mask.secrets if Mask([secret])(texts) != texts]
        ciphertext = encryption.encrypt(json.dumps(real))
    text = plain_json.storable(plain_json.dumps(starred))
    return {"content": text, "ciphertext": ciphertext, "chars": len(text)}


def of(message: Message) -> Content:
    """The content with its secrets, for its user and for the model. If their key is lost, it has the stars."""
    if not message.ciphertext:
        return starred(message)
    try:
        text = encryption.decrypt(message.ciphertext, what=str(message))
    except encryption.EncryptionKeyError:
        return _without_unsent_calls(starred(message))
    return Content.model_validate(json.loads(text))


def starred(message: Message) -> Content:
    return Content.model_validate_json(message.content)


def _without_unsent_calls(content: Content) -> Content:
    """No call may be made with stars in place of its secret."""
    for tool_call in content.tool_calls:
        if not tool_call.status and tool_call.starred_args is not None:
            tool_call.status, tool_call.text = UNKNOWN, NO_OUTCOME
    return content
