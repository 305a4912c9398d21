"""A turn as the AI SDK's UI message stream, written by pydantic-ai's encoder."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.ui.vercel_ai import VercelAIEventStream
from pydantic_ai.ui.vercel_ai import response_types as ui

from tools_app.chat import long_numbers
from tools_app.chat.assistant import TurnFailed
from tools_app.chat.turn import Turn

logger = logging.getLogger(__name__)

HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}
HEARTBEAT_SECONDS = 10


class _Encoder(VercelAIEventStream[Any, Any]):
    """Passes on the chunks that a turn makes itself, beside those that it makes from the model's events."""

    def __init__(self) -> None:
        super().__init__(sdk_version=6)
        self._reported: set[str] = set()

    async def handle_function_tool_result(self, event: ai.FunctionToolResultEvent) -> AsyncIterator[ui.BaseChunk]:
        """After an error, pydantic-ai marks every tool call as failed, unaware of the outcomes that we have sent."""
        if event.tool_call_id not in self._reported:
            async for chunk in super().handle_function_tool_result(event):
                yield chunk

    async def handle_event(self, event: Any) -> AsyncIterator[ui.BaseChunk]:
        if isinstance(event, ui.BaseChunk):
            self._reported.add(getattr(event, "tool_call_id", ""))
            yield event
        elif not _is_a_piece_of_a_tool_call(event):
            async for chunk in super().handle_event(event):
                yield chunk

    async def on_error(self, error: Exception) -> AsyncIterator[ui.BaseChunk]:
        if not isinstance(error, TurnFailed):
            logger.error("A chat turn failed.", exc_info=error)
            error = TurnFailed("The turn failed. The server's log says why.")
        async for chunk in super().on_error(error):
            yield chunk


def _is_a_piece_of_a_tool_call(event: Any) -> bool:
    """Whether the event is a fragment of a tool call. We announce a call only when it is whole and has a unique id."""
    piece = getattr(event, "part", None) or getattr(event, "delta", None)
    return isinstance(piece, ai.ToolCallPart | ai.ToolCallPartDelta) and not isinstance(event, ai.FunctionToolCallEvent)


def _for_javascript(chunk: ui.BaseChunk) -> ui.BaseChunk:
    if isinstance(chunk, ui.ToolInputAvailableChunk):
        return chunk.model_copy(update={"input": long_numbers.as_strings(chunk.input)})
    if isinstance(chunk, ui.ToolOutputAvailableChunk):
        return chunk.model_copy(update={"output": long_numbers.as_strings(chunk.output)})
    return chunk


async def encoded(turn: Turn) -> AsyncGenerator[bytes, None]:
    """The turn runs as a task of its own, so that heartbeats go on while a model or a tool is silent."""
    encoder = _Encoder()
    lines: asyncio.Queue[str] = asyncio.Queue(maxsize=100)

    async def write() -> None:
        chunks: Any = encoder.transform_stream(turn.events())
        async with contextlib.aclosing(chunks):
            async for chunk in chunks:
                await lines.put(encoder.encode_event(_for_javascript(chunk)))
        await lines.put("")

    writer = asyncio.create_task(write())
    try:
        while not (writer.done() and lines.empty()):
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    line = await lines.get()
            except TimeoutError:
                line = ": heartbeat\n\n"
            yield line.encode()
    finally:
        writer.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await writer
