"""Conversations and their messages, as the platform gives them."""

from datetime import datetime
from typing import Any

from pydantic import AliasPath, Field

from exulu_client.shapes import Action, CallError, File, Shape


class Usage(Shape):
    input_tokens: int = Field(validation_alias="inputTokens")
    output_tokens: int = Field(validation_alias="outputTokens")


class ToolCall(Shape):
    """A call that the model has asked for."""

    id: str
    """Its id within the message."""
    tool: str
    inputs: Any
    call_id: str | None = None
    """The id for `get`. There is none if the call was refused."""
    status: str | None = None
    output: str | None = None
    files: list[File] = []
    action: Action | None = None
    """What it needs from a person, while it waits."""


class Message(Shape):
    """What the user wrote, or the model's reply. Only a reply has a `status`."""

    id: str
    agent: str
    conversation: str
    role: str
    parts: list[dict[str, Any]]
    created_at: datetime = Field(validation_alias=AliasPath("metadata", "createdAt"))
    status: str | None = Field(None, validation_alias=AliasPath("metadata", "status"))
    """One of `queued`, `running`, `waiting`, `done`, `failed` and `stopped`."""
    usage: Usage | None = Field(None, validation_alias=AliasPath("metadata", "usage"))
    notices: list[str] = Field([], validation_alias=AliasPath("metadata", "notices"))
    error: CallError | None = Field(None, validation_alias=AliasPath("metadata", "error"))

    @property
    def text(self) -> str:
        return "\n\n".join(part["text"] for part in self.parts if part["type"] == "text" and part["text"])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """It includes the calls that those have made, if they have needed a person."""
        return [self._tool_call(part) for part in self.parts if "toolCallId" in part]

    @property
    def questions(self) -> list[ToolCall]:
        """The calls that wait for a person."""
        return [each for each in self.tool_calls if each.action]

    def _tool_call(self, part: dict[str, Any]) -> ToolCall:
        data = {each["type"]: each.get("data") for each in self.parts if each.get("id") == part["toolCallId"]}
        call = data.get("data-call") or {}
        return ToolCall(
            id=part["toolCallId"],
            tool=part["type"].removeprefix("tool-"),
            inputs=part.get("input"),
            call_id=call.get("call_id"),
            status=call.get("status"),
            output=part.get("errorText") or part.get("output", {}).get("text"),
            files=call.get("files", []),
            action=data.get("data-action"),
        )


class ConversationSummary(Shape):
    id: str
    title: str
    status: str
    """`idle`, `running`, or `waiting` if it will go on by itself."""
    updated_at: datetime


class Conversation(ConversationSummary):
    messages: list[Message]
