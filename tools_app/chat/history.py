"""The messages that the AI SDK sends. None of it is trusted, and only what a model needs is kept."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, StrictBool
from pydantic.alias_generators import to_camel
from pydantic_ai import messages as ai
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai.ui.vercel_ai.request_types import UIMessage

from tools_app.calls.telling import model_output
from tools_app.chat.tool_calls import BUDGET_CHARS
from tools_app.definition import plain_json
from tools_app.definition.errors import Refusal
from tools_app.models.call import UNFINISHED, WAITING

# This begins the id of a part that shows another agent's call. This agent's model never sees such parts.
NESTED = "nested-"


class _Loose(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="ignore")


class Approval(_Loose):
    id: str
    approved: StrictBool | None = None
    reason: str | None = None


class Part(_Loose):
    type: str
    id: Any = None
    data: Any = None
    text: str = ""
    url: str = ""
    media_type: str = ""
    filename: str | None = None
    provider_metadata: Any = None
    tool_call_id: str = ""
    tool_name: str = ""
    state: str = ""
    input: Any = None
    output: Any = None
    error_text: str = ""
    preliminary: bool | None = None
    approval: Approval | None = None
    call_provider_metadata: Any = None

    @property
    def tool(self) -> str:
        """The name of the tool that the part calls, or "" if it isn't a tool call."""
        if self.type.startswith("tool-"):
            return self.type.removeprefix("tool-")
        return self.tool_name

    @property
    def is_open(self) -> bool:
        """Whether it is a tool call whose outcome the client has yet to get."""
        is_paused = isinstance(self.output, dict) and str(self.output.get("status")) in WAITING
        is_unfinished = self.state == "output-available" and (bool(self.preliminary) or is_paused)
        return bool(self.tool) and (is_unfinished or not self.state.startswith("output-"))

    @property
    def is_behind(self) -> bool:
        """Whether the stored call may have more to tell: how a job has ended since, or why the call was denied."""
        is_going = isinstance(self.output, dict) and str(self.output.get("status")) in UNFINISHED
        return bool(self.tool) and (is_going or self.state == "output-denied")

    def as_tool_call(self) -> ai.ToolCallPart:
        arguments = self.input if isinstance(self.input, dict | str) else None
        return ai.ToolCallPart(self.tool, arguments, self.tool_call_id)

    def close(self, text: str) -> None:
        self.state, self.preliminary, self.output = "output-available", None, text


class Message(_Loose):
    role: Literal["system", "user", "assistant"]
    parts: list[Part]

    def call_ids(self) -> dict[str, object]:
        """The id of the call that each tool part claims to stand for, by the part's id."""
        named = [(str(part.id), part.data) for part in self.parts if part.type == "data-call"]
        named += [(part.tool_call_id, part.output) for part in self.parts]
        ids = {key: data["call_id"] for key, data in named if isinstance(data, dict) and data.get("call_id")}
        return ids | {part.tool_call_id: part.approval.id.partition(":")[0] for part in self.parts if part.approval}


def for_model(messages: list[Message]) -> list[ai.ModelMessage]:
    """The conversation for the model. System messages are dropped, since only an administrator gives instructions."""
    kept = [{"id": "", "role": each.role, "parts": list(_parts(each))} for each in messages if each.role != "system"]
    try:
        history = VercelAIAdapter.load_messages([UIMessage.model_validate(each) for each in kept if each["parts"]])
    except (ValueError, TypeError, AttributeError):
        raise Refusal("The messages are not in the shape that the AI SDK sends.") from None
    if not history or not isinstance(history[-1], ai.ModelRequest):
        raise Refusal("There is nothing to answer: the last message must be the user's, or have an open tool call.")
    return history


def _parts(message: Message) -> Iterator[dict[str, Any]]:
    for part in message.parts:
        if part.type == "text" or (part.type == "reasoning" and message.role == "assistant"):
            if part.text or part.provider_metadata:
                yield {
                    "type": part.type,
                    "text": plain_json.storable(part.text),
                    "providerMetadata": part.provider_metadata,
                }
        elif message.role == "user":
            if part.type == "file":
                # With any other URL, a user could have this server fetch any address.
                if not part.url.startswith("data:"):
                    raise Refusal("A file must be sent as a data: URL, or by the url that its upload gave.")
                yield {"type": "file", "url": part.url, "mediaType": part.media_type}
        elif part.type == "step-start":
            yield {"type": part.type}
        elif part.tool and not part.tool_call_id.startswith(NESTED):
            yield {
                "type": f"tool-{part.tool}",
                "toolCallId": part.tool_call_id,
                "state": "output-available",
                "input": part.input if isinstance(part.input, dict) else {},
                "output": model_output.cut(_outcome(part), BUDGET_CHARS + 100),
                "callProviderMetadata": part.call_provider_metadata,
            }


def _outcome(part: Part) -> str:
    if part.state == "output-denied":
        return f"The call was denied, and did not run. {(part.approval and part.approval.reason) or ''}".strip()
    if isinstance(part.output, dict) and "text" in part.output:
        output = part.output.get("text")
    else:
        output = part.output
    if not isinstance(output, str):
        output = plain_json.dumps(output)
    return plain_json.storable(part.error_text or output)
