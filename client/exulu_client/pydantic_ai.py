"""An agent's tools for pydantic-ai. A call that needs a person is a deferred approval, with a `Waiting` as metadata."""

from collections.abc import Mapping, Sequence
from typing import Any

from exulu_client.adapting import DEFAULT_SECONDS, AgentTools, key_of, needing_extra
from exulu_client.blocking import Client
from exulu_client.client import AsyncClient

with needing_extra("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
    from pydantic_core import SchemaValidator, core_schema

_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())  # The platform checks the inputs.


class ExuluTools(AbstractCapability[Any]):
    """Pass it among an `Agent`'s `capabilities`. Each tool waits up to `seconds` for a call that is running."""

    def __init__(self, client: Client | AsyncClient, agent: str, *, seconds: float = DEFAULT_SECONDS) -> None:
        super().__init__()
        self._source = AgentTools(client, agent, seconds)

    def get_toolset(self) -> AbstractToolset[Any]:
        return _Toolset(self._source)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Pass on the user's denials, for which pydantic-ai runs no tool. A call may have been approved meanwhile."""
        source = self._source
        for part in ctx.messages[-1].parts:
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                key, _ = _key(source, ctx.messages, part.tool_call_id)
                now = await source.run(source.turn_down(key, str(part.content)))
                if now and not now.was_prevented:
                    part.content, part.outcome = now.output, "failed" if now.has_failed else "success"
        return request_context


class _Toolset(AbstractToolset[Any]):
    def __init__(self, source: AgentTools) -> None:
        self._source = source

    @property
    def id(self) -> str:
        return f"exulu-{self._source.agent}"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            tool.id: ToolsetTool(
                toolset=self,
                # Unless `strict` is False, pydantic-ai closes each open object for OpenAI, so that only {} fits it.
                tool_def=ToolDefinition(
                    name=tool.id, description=tool.description, parameters_json_schema=tool.input_schema, strict=False
                ),
                max_retries=ctx.max_retries,
                args_validator=_ANY_OBJECT,
            )
            for tool in await self._source.run(self._source.client.tools(self._source.agent))
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        source, (key, conversation) = self._source, _key(self._source, ctx.messages, ctx.tool_call_id or "")
        # A yes is for a call that was shown, never for one that is only made now.
        shown = None
        if ctx.tool_call_approved:
            shown = await source.run(source.find(key))
        now = await source.run(source.ask(name, tool_args, key, conversation))
        if shown and not now.call:  # The user has edited its arguments.
            first = await source.run(source.turn_down(key, "Its arguments were edited."))
            if first and first.call:
                raise ToolFailed(f"The edited arguments were not used. As for the original ones: {first.output}")
        elif shown and now.call and now.waiting:
            seen: Mapping[str, Any] = {}
            if isinstance(ctx.tool_call_metadata, Mapping):
                seen = ctx.tool_call_metadata
            if not now.waiting["is_nested"] or seen.get("call") == now.waiting["call"]:
                now = await source.run(source.answer(now.call, now.waiting["call"], True, edits=seen.get("edits", 0)))
        if now.waiting:
            raise ApprovalRequired(dict(now.waiting))
        if now.has_failed:
            raise ToolFailed(now.output)
        return now.output


def _key(source: AgentTools, messages: Sequence[ModelMessage], tool_call_id: str) -> tuple[str, str | None]:
    """The tool call's key and conversation. Both come from the model's response, which resuming leaves as it is."""
    response = next(each for each in reversed(messages) if isinstance(each, ModelResponse))
    turn = (source.agent, response.run_id, response.timestamp.timestamp())
    return key_of(tool_call_id, *turn), response.conversation_id and response.conversation_id[:255]
