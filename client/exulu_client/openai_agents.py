"""An agent's tools for the OpenAI Agents SDK. A call that needs a person is among the run's `interruptions`.

Only the platform knows whether a call must wait, so it is made when the SDK asks `needs_approval`. The SDK would run
the tool's input guardrails only after that, so we run them first.
"""

import json
import uuid
import weakref
from typing import Any, NotRequired, TypedDict

import pydantic_core

from exulu_client import shapes
from exulu_client.adapting import DEFAULT_SECONDS, AgentTools, Standing, Waiting, key_of, needing_extra
from exulu_client.blocking import Client
from exulu_client.client import AsyncClient

with needing_extra("openai-agents"):
    from agents import (
        AgentHooks,
        FunctionTool,
        ModelResponse,
        RunContextWrapper,
        RunResult,
        RunResultStreaming,
        Tool,
        ToolApprovalItem,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
        UserError,
    )
    from agents.tool_context import ToolContext
    from openai.types.responses import ResponseFunctionToolCall


def tools(
    client: Client, agent: str, *, seconds: float = DEFAULT_SECONDS, conversation: str | None = None
) -> list[Tool]:
    """The tools for an `Agent`. Each waits up to `seconds` for a call that is running.

    Each run is a conversation of its own, unless you name the `conversation` that all runs with these tools belong to.
    """
    source = AgentTools(client, agent, seconds)
    return [
        _Adapter(source, tool, conversation).as_function_tool() for tool in source.run_sync(source.client.tools(agent))
    ]


async def atools(
    client: Client | AsyncClient, agent: str, *, seconds: float = DEFAULT_SECONDS, conversation: str | None = None
) -> list[Tool]:
    """`tools` for async code."""
    source = AgentTools(client, agent, seconds)
    return [
        _Adapter(source, tool, conversation).as_function_tool() for tool in await source.run(source.client.tools(agent))
    ]


def waiting(result: RunResult | RunResultStreaming, interruption: ToolApprovalItem) -> Waiting | None:
    """What an interruption waits for, or None if it doesn't wait on the platform."""
    shown = _notes(result.context_wrapper)["shown"].get(interruption.call_id or "")
    if not shown:
        return None
    shown["seen"] = shown["waiting"]["call"]
    shown["edits"] = shown["waiting"].get("edits", 0)
    return shown["waiting"]


class _Shown(TypedDict):
    tool: str
    arguments: str
    conversation: str
    waiting: Waiting
    seen: str  # The call that a yes is for. Loading a state may move `waiting` on to one that nobody has seen.
    edits: int  # Likewise, the call's `edits` that a yes is for.


class _Notes(TypedDict):
    run: str
    shown: dict[str, _Shown]  # Both are by the tool call's id.
    outputs: dict[str, str]
    is_past_first_turn: NotRequired[bool]  # The run's input guardrails run beside its first turn, and no other.


def _notes(ctx: RunContextWrapper[Any]) -> _Notes:
    """The SDK gives a run no id. `tool_input` is the one free field that belongs to a run and is saved in its state."""
    if not isinstance(ctx.tool_input, dict | None):
        raise UserError("An agent with Exulu tools can be a tool itself only if its parameters are an object.")
    if "exulu" not in (ctx.tool_input or {}):
        ctx.tool_input = {**(ctx.tool_input or {}), "exulu": _Notes(run=str(uuid.uuid4()), shown={}, outputs={})}
    return ctx.tool_input["exulu"]  # type: ignore[index, no-any-return]


# The agent whose turn it is in each run. The SDK tells `is_enabled`, but not `needs_approval`.
_agents: weakref.WeakKeyDictionary[RunContextWrapper[Any], Any] = weakref.WeakKeyDictionary()


class _Adapter:
    """One of the platform's tools, with a method for each question that the SDK asks about a tool."""

    def __init__(self, source: AgentTools, tool: shapes.Tool, conversation: str | None) -> None:
        self.source = source
        self.tool = tool
        self.conversation = conversation

    def as_function_tool(self) -> FunctionTool:
        return FunctionTool(
            name=self.tool.id,
            description=self.tool.description,
            params_json_schema=self.tool.input_schema,
            strict_json_schema=False,
            on_invoke_tool=self.invoke,
            needs_approval=self.needs_approval,
            is_enabled=self.catch_up,
        )

    async def needs_approval(self, ctx: RunContextWrapper[Any], inputs: dict[str, Any], call_id: str) -> bool:
        arguments = json.dumps(inputs, ensure_ascii=False)
        guards = self.guards(ctx)
        if guards is None:
            return False  # The SDK runs whatever guardrails there are, and only then `invoke` makes the call.
        agent = _agents[ctx]
        for guard in guards:
            context = ToolContext.from_agent_context(ctx, call_id, self.tool_call(call_id, arguments), agent)
            if not await guard.allows(ToolInputGuardrailData(context, agent)):
                return False  # The SDK asks the guardrails next, and acts on this verdict.
        waits = await self.waits(ctx, call_id, json.dumps(inputs))
        if waits:  # After the wait the guardrails judge afresh, as for any tool.
            for guard in guards:
                guard.verdicts.pop(self.key(ctx, call_id), None)
        return waits

    async def without_an_object(self, ctx: RunContextWrapper[Any], agent: Any, item: ResponseFunctionToolCall) -> None:
        """Some models write "" for no inputs. The run is interrupted for that only if the call waits.

        The SDK looks at the run's input guardrails only after this, and we can't see those of a `RunConfig`. So in the
        first turn only a call that is expected to wait is made now. A named conversation may remember an approval.
        """
        must_leave_it = not _notes(ctx).get("is_past_first_turn") and (agent.input_guardrails or self.conversation)
        is_made_now = not item.arguments.strip() and self.tool.needs_approval and not must_leave_it
        if is_made_now and await self.needs_approval(ctx, {}, item.call_id):
            _notes(ctx)["shown"][item.call_id]["arguments"] = item.arguments
        else:  # This is no yes on the platform. It only lets the SDK go on to `invoke`.
            ctx.approve_tool(ToolApprovalItem(agent=agent, raw_item=item, tool_name=item.name))

    async def invoke(self, ctx: ToolContext[Any], arguments: str) -> str:
        notes, call_id = _notes(ctx), ctx.tool_call_id
        if call_id in notes["outputs"]:
            notes["shown"].pop(call_id, None)
            return notes["outputs"].pop(call_id)
        now = await self.ask(ctx, call_id, arguments)
        shown = notes["shown"].get(call_id)
        if shown and now.call and ctx.is_tool_approved(self.tool.id, call_id):
            now = await self.source.run(self.source.answer(now.call, shown["seen"], True, edits=shown.get("edits", 0)))
        notes["shown"].pop(call_id, None)
        return now.output

    async def catch_up(self, ctx: RunContextWrapper[Any], agent: Any) -> bool:
        """The SDK asks nothing about a rejected or undecided call, but it asks `is_enabled` on loading and resuming."""
        _agents[ctx] = agent
        self.guards(ctx)
        if not isinstance(agent.hooks, _Hooks):
            agent.hooks = _Hooks(agent.hooks or AgentHooks())
        for call_id, shown in list(_notes(ctx)["shown"].items()):
            if shown["tool"] != self.tool.id:
                continue
            raw = self.tool_call(call_id, shown["arguments"])
            item = ToolApprovalItem(agent=agent, raw_item=raw, tool_name=self.tool.id)
            is_approved = ctx.get_approval_status(self.tool.id, call_id, existing_pending=item)
            if is_approved is None and not await self.waits(ctx, call_id, shown["arguments"]):
                ctx.approve_tool(item)  # It was decided on the platform, and `invoke` only hands over the outcome.
            elif is_approved is False:
                reason = ctx.get_rejection_message(self.tool.id, call_id, existing_pending=item)
                outcome = await self.turn_down(ctx, call_id, reason)
                if outcome is not None:
                    ctx.reject_tool(item, rejection_message=outcome)
        return True

    def guards(self, ctx: RunContextWrapper[Any]) -> list["_Guard"] | None:
        """Put a `_Guard` around each input guardrail of the agent's copy of the tool. None if that can't be found."""
        for tool in getattr(_agents.get(ctx), "tools", ()):
            if isinstance(tool, FunctionTool) and tool.needs_approval == self.needs_approval:
                guards = [self.guard(each) for each in tool.tool_input_guardrails or ()]
                if guards:
                    tool.tool_input_guardrails = [*guards]
                return guards
        return None

    def guard(self, guardrail: ToolInputGuardrail[Any]) -> "_Guard":
        if not isinstance(guardrail, _Guard):
            return _Guard(guardrail, self)
        if guardrail.adapter is not self:  # The program took it from another tool.
            return _Guard(guardrail.original, self)
        return guardrail

    async def waits(self, ctx: RunContextWrapper[Any], call_id: str, arguments: str) -> bool:
        """Make the call or find it again, and note either what it waits for or its outcome."""
        notes = _notes(ctx)
        now = await self.ask(ctx, call_id, arguments)
        if not now.waiting:
            notes["outputs"][call_id] = now.output
            return False
        first = _Shown(
            tool=self.tool.id,
            arguments=arguments,
            conversation=self.conversation or notes["run"],
            waiting=now.waiting,
            seen=now.waiting["call"],
            edits=now.waiting["edits"],
        )
        notes["shown"].setdefault(call_id, first)["waiting"] = now.waiting
        return True

    async def ask(self, ctx: RunContextWrapper[Any], call_id: str, arguments: str) -> Standing:
        notes = _notes(ctx)
        conversation: str | None = self.conversation or notes["run"]
        if call_id in notes["shown"]:  # Only the same request finds the call again.
            conversation = notes["shown"][call_id].get("conversation")
        return await self.source.run(self.source.ask(self.tool.id, arguments, self.key(ctx, call_id), conversation))

    async def turn_down(self, ctx: RunContextWrapper[Any], call_id: str, reason: str | None) -> str | None:
        """End a call that was shown. If it is too late for that, give what the model must be told instead."""
        now = await self.source.run(self.source.turn_down(self.key(ctx, call_id), reason))
        _notes(ctx)["shown"].pop(call_id, None)
        _notes(ctx)["outputs"].pop(call_id, None)
        if now and not now.was_prevented:
            return now.output
        return None

    def key(self, ctx: RunContextWrapper[Any], call_id: str) -> str:
        return key_of(call_id, self.source.agent, _notes(ctx)["run"])

    def tool_call(self, call_id: str, arguments: str) -> ResponseFunctionToolCall:
        return ResponseFunctionToolCall(type="function_call", call_id=call_id, name=self.tool.id, arguments=arguments)


class _Hooks(AgentHooks[Any]):
    """Stands around the agent's own hooks, to see to arguments that aren't a JSON object.

    For those the SDK never asks `needs_approval`. It interrupts the run, though there is nothing to decide.
    """

    def __init__(self, original: AgentHooks[Any]) -> None:
        self.original = original
        for name in dir(AgentHooks):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(original, name))

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse) -> None:
        await self.original.on_llm_end(context, agent, response)
        adapters = {tool.name: _adapter_of(tool) for tool in agent.tools}
        for item in response.output:
            if isinstance(item, ResponseFunctionToolCall) and not _is_an_object(item.arguments):
                adapter = adapters.get(item.name)
                if adapter:
                    await adapter.without_an_object(context, agent, item)
        if any(adapters.values()):
            _notes(context)["is_past_first_turn"] = True


def _adapter_of(tool: Tool) -> _Adapter | None:
    owner = getattr(getattr(tool, "needs_approval", None), "__self__", None)
    if isinstance(owner, _Adapter):
        return owner
    return None


def _is_an_object(arguments: str) -> bool:
    try:
        return isinstance(pydantic_core.from_json(arguments, allow_inf_nan=False), dict)
    except ValueError:
        return False


class _Guard(ToolInputGuardrail[Any]):
    """An input guardrail that we ask before the call is made. When the SDK asks next, it gets the same verdict."""

    def __init__(self, original: ToolInputGuardrail[Any], adapter: _Adapter) -> None:
        super().__init__(original.guardrail_function, original.name)
        self.original = original
        self.adapter = adapter
        self.verdicts: dict[str, ToolGuardrailFunctionOutput] = {}  # By the call's key.

    async def allows(self, data: ToolInputGuardrailData) -> bool:
        verdict = await self.original.run(data)
        self.verdicts[self.adapter.key(data.context, data.context.tool_call_id)] = verdict
        return verdict.behavior["type"] == "allow"

    async def run(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        ctx, call_id = data.context, data.context.tool_call_id
        verdict = self.verdicts.pop(self.adapter.key(ctx, call_id), None) or await self.original.run(data)
        if verdict.behavior["type"] == "allow" or call_id not in _notes(ctx)["shown"]:
            return verdict
        outcome = await self.adapter.turn_down(ctx, call_id, "A guardrail rejected it.")
        if outcome is not None and verdict.behavior["type"] == "reject_content":
            return ToolGuardrailFunctionOutput.reject_content(outcome, verdict.output_info)
        return verdict
