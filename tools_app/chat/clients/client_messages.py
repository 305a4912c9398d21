"""The messages that the AI SDK sends. None of it is trusted."""

import json
from typing import Any

from django.utils.crypto import salted_hmac
from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError
from pydantic.alias_generators import to_camel

from tools_app.definition import plain_json
from tools_app.definition.errors import Refusal
from tools_app.models import Message

MAX_ID_CHARS = 255


class _Loose(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="ignore")


class Approval(_Loose):
    id: str
    approved: StrictBool | None = None
    reason: str | None = None


class ClientPart(_Loose):
    type: str
    id: Any = None
    data: Any = None
    text: str = ""
    url: str = ""
    filename: str | None = None
    provider_metadata: Any = None
    tool_call_id: str = ""
    tool_name: str = ""
    state: str = ""
    input: Any = None
    output: Any = None
    error_text: str = ""
    approval: Approval | None = None
    call_provider_metadata: Any = None

    @property
    def tool(self) -> str:
        """The name of the tool that the part calls, or "" if it isn't a tool call."""
        if self.type.startswith("tool-"):
            return self.type.removeprefix("tool-")
        return self.tool_name

    @property
    def is_answered(self) -> bool:
        return self.state == "approval-responded" and self.approval is not None and self.approval.approved is not None


class ClientMessage(_Loose):
    id: Any = None
    role: Message.Role
    parts: list[ClientPart]

    @classmethod
    def read(cls, sent: dict[str, Any]) -> "ClientMessage":
        try:
            return cls.model_validate(sent)
        except ValidationError:
            raise Refusal("Each message must have a `role` and `parts`, as the AI SDK sends them.") from None

    @property
    def key(self) -> str:
        return key_of(self.id)

    @property
    def digest(self) -> str:
        """It is keyed, since the text may hold a short password."""
        said = [(part.text, part.url) for part in self.parts if part.type in ("text", "file")]
        return salted_hmac("tools_app.chat", json.dumps(said), algorithm="sha256").hexdigest()


def key_of(sent_id: object) -> str:
    """The id that a client has given a message, or "" if it has given none that we can store."""
    if isinstance(sent_id, str) and len(sent_id) <= MAX_ID_CHARS and plain_json.is_plain(sent_id):
        return sent_id
    return ""
