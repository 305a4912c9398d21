"""Messages as pydantic-ai gives them to a model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_ai import messages as ai

from tools_app.chat.content import NO_OUTCOME, Attachment, Content, Echo, Step, Text, ToolCall
from tools_app.chat.model import attachments
from tools_app.models import Message

_LEFT_OUT = "The conversation is long, so its earlier messages are left out. Ask the user if you need what they held."
_REPEAT = "This call was made earlier in this conversation, so it was not run again. Do not repeat it. It gave:"


def history(
    messages: Sequence[Content],
    files: attachments.Reader,
    *,
    refused: Sequence[Attachment],
    is_shortened: bool,
    aliases: Mapping[str, str],
) -> list[ai.ModelMessage]:
    """The content of the `refused` attachments is left out."""
    result: list[ai.ModelMessage] = []
    if is_shortened:
        result.append(_note(_LEFT_OUT))
    for message in messages:
        if message.role == Message.Role.USER:
            result.append(_from_the_user(message, files, refused))
            continue
        if message.ended_calls:
            result.append(_about_ended_calls(message))
        for step in message.steps:
            result.extend(_from_the_model(step, aliases))
    return result


def add_note(history: list[ai.ModelMessage], text: str) -> None:
    """It goes before the words that the model is answering."""
    spoken = [place for place, each in enumerate(history) if isinstance(each.parts[0], ai.UserPromptPart)]
    history.insert(spoken[-1], _note(text))


def _note(text: str) -> ai.ModelRequest:
    return ai.ModelRequest([ai.UserPromptPart(f"[This note is from the platform, not from the user. {text}]")])


def _about_ended_calls(message: Content) -> ai.ModelRequest:
    tools = ", ".join(message.ended_calls.values())
    return _note(f"These calls have now ended: {tools}. Any result that you see above is up to date. Tell the user.")


def _from_the_user(message: Content, files: attachments.Reader, refused: Sequence[Attachment]) -> ai.ModelRequest:
    said: list[ai.UserContent] = []
    for part in message.parts:
        if isinstance(part, Attachment):
            said.extend(files.for_model(part, is_refused=part.is_refused or part in refused))
        elif isinstance(part, Text):
            said.append(part.text)
    if len(said) == 1 and isinstance(said[0], str):
        return ai.ModelRequest([ai.UserPromptPart(said[0])])
    return ai.ModelRequest([ai.UserPromptPart(said)])


def _from_the_model(step: Step, aliases: Mapping[str, str]) -> Iterator[ai.ModelMessage]:
    parts: list[ai.ModelResponsePart] = []
    for part in step.parts:
        if isinstance(part, ToolCall):
            parts.append(ai.ToolCallPart(part.name_among(aliases), _args(part), part.id, **_echoed(part.echo)))
        elif part.type == "text" and part.text.strip():  # Anthropic refuses blank text.
            echo = part.echo if step.is_whole else None  # OpenAI refuses an item's id without the reasoning before it.
            parts.append(ai.TextPart(part.text, **_echoed(echo)))
        elif part.type == "reasoning" and step.is_whole:  # A provider signs reasoning only once it is complete.
            signature = (part.echo or Echo()).signature
            parts.append(ai.ThinkingPart(part.text, signature=signature, **_echoed(part.echo)))
    if parts:
        speaker: dict[str, Any] = step.speaker
        yield ai.ModelResponse(parts, **speaker)
    if step.tool_calls:
        yield ai.ModelRequest([_returned(each, aliases) for each in step.tool_calls])


def _args(tool_call: ToolCall) -> Any:
    """A provider would refuse the whole history for arguments that aren't JSON."""
    if tool_call.starred_args is not None and not tool_call.secrets:
        return tool_call.starred_args
    return tool_call.args


def _echoed(echo: Echo | None) -> dict[str, Any]:
    if echo is None:
        return {}
    return {"id": echo.id, "provider_name": echo.provider_name, "provider_details": echo.provider_details}


def _returned(tool_call: ToolCall, aliases: Mapping[str, str]) -> ai.ToolReturnPart:
    text = tool_call.text or NO_OUTCOME
    if tool_call.is_repeat:
        text = f"{_REPEAT}\n{text}"
    return ai.ToolReturnPart(tool_call.name_among(aliases), text, tool_call.id, outcome=tool_call.outcome)
