"""An agent's tools for LangGraph. A call that needs a person interrupts the graph, with a `Waiting` as the value."""

from collections.abc import Mapping
from typing import Any

from exulu_client.adapting import DEFAULT_SECONDS, AgentTools, Standing, Waiting, key_of, needing_extra
from exulu_client.blocking import Client
from exulu_client.client import AsyncClient
from exulu_client.shapes import Tool

with needing_extra("langgraph"):
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.prebuilt import ToolRuntime
    from langgraph.types import interrupt


def tools(client: Client, agent: str, *, seconds: float = DEFAULT_SECONDS) -> list[BaseTool]:
    """The tools for `create_agent` or a `ToolNode`. Each waits up to `seconds` for a call that is running."""
    source = AgentTools(client, agent, seconds)
    return [_adapted(source, tool) for tool in source.run_sync(source.client.tools(agent))]


async def atools(client: Client | AsyncClient, agent: str, *, seconds: float = DEFAULT_SECONDS) -> list[BaseTool]:
    """`tools` for async code."""
    source = AgentTools(client, agent, seconds)
    return [_adapted(source, tool) for tool in await source.run(source.client.tools(agent))]


class _AnyInputs(StructuredTool):
    """`StructuredTool` would keep inputs called `config` or `run_manager` for itself."""

    def _run(self, /, *args: Any, **inputs: Any) -> Any:
        assert self.func
        return self.func(**inputs)

    async def _arun(self, /, *args: Any, **inputs: Any) -> Any:
        assert self.coroutine
        return await self.coroutine(**inputs)


def _adapted(source: AgentTools, tool: Tool) -> BaseTool:
    async def use(runtime: ToolRuntime[Any, Any], inputs: dict[str, Any]) -> ToolMessage:
        run, message = runtime.execution_info, _message_with_the_call(runtime)
        assert run
        assert runtime.tool_call_id is not None
        # The message's id outlives an edit of the graph's state, which the task's id does not.
        turn = (run.thread_id, message.id) if run.thread_id and message and message.id else (run.task_id,)
        key = key_of(runtime.tool_call_id, source.agent, *turn)
        conversation = str(run.thread_id or _run_id(runtime) or run.task_id)[:255]
        now = await source.ask(tool.id, inputs, key, conversation)
        while now.call and now.waiting:
            must_be_named = now.waiting["is_nested"] or now.waiting["edits"] > 0 or _shares_its_task(runtime, message)
            answer = _read(interrupt({**now.waiting, "must_be_named": must_be_named}), now.waiting, must_be_named)
            if answer:
                now = await source.answer(now.call, *answer)
        return _message(now, tool, runtime.tool_call_id)

    def func(exulu_runtime: ToolRuntime[Any, Any], **inputs: Any) -> ToolMessage:
        return source.run_sync(use(exulu_runtime, inputs))

    async def coroutine(exulu_runtime: ToolRuntime[Any, Any], **inputs: Any) -> ToolMessage:
        return await source.run(use(exulu_runtime, inputs))

    return _AnyInputs(
        name=tool.id, description=tool.description, args_schema=tool.input_schema, func=func, coroutine=coroutine
    )


def _read(answer: object, waiting: Waiting, must_be_named: bool) -> tuple[str, bool, str | None, int] | None:
    """The call that an answer is about, the decision, its reason and the edits seen. Any other value asks again.

    LangGraph replays a task's earlier answers by their order alone. So where a task may ask about several calls, an
    answer that doesn't name one could be taken for a call that nobody has seen.
    """
    given: Mapping[str, Any] = answer if isinstance(answer, Mapping) else {"approve": answer}
    about = given.get("call") or (None if must_be_named else waiting["call"])
    if about and isinstance(given.get("approve"), bool):
        return about, given["approve"], given.get("reason"), given.get("edits", 0)
    return None


def _messages(runtime: ToolRuntime[Any, Any]) -> list[Any]:
    state = runtime.state
    if isinstance(state, Mapping):
        messages = state.get("messages", [])
    else:
        messages = getattr(state, "messages", state)
    return messages if isinstance(messages, list) else []


def _run_id(runtime: ToolRuntime[Any, Any]) -> str | None:
    """LangGraph gives a run no id of its own, so it goes by the ids of the user's message and the model's first reply.

    Neither is enough alone: a program may send one message object twice, and some servers give every reply one id.
    """
    question = reply = None
    for message in _messages(runtime):
        if isinstance(message, HumanMessage):
            question, reply = message.id, None
        elif isinstance(message, AIMessage):
            reply = reply or message.id
    if not reply:
        return None
    return key_of("run", question, reply)


def _message_with_the_call(runtime: ToolRuntime[Any, Any]) -> AIMessage | None:
    for message in reversed(_messages(runtime)):
        if isinstance(message, AIMessage):
            if any(each["id"] == runtime.tool_call_id for each in message.tool_calls):
                return message
            return None
    return None


def _shares_its_task(runtime: ToolRuntime[Any, Any], message: AIMessage | None) -> bool:
    """`create_agent` sends each tool call to a task of its own. A `ToolNode` behind an edge runs them all in one."""
    was_sent = "__pregel_push" in runtime.config.get("metadata", {}).get("langgraph_triggers", ())
    return not (message and (was_sent or len(message.tool_calls) == 1))


def _message(now: Standing, tool: Tool, tool_call_id: str) -> ToolMessage:
    return ToolMessage(
        now.output,
        name=tool.id,
        tool_call_id=tool_call_id,
        status="error" if now.has_failed else "success",
        artifact=now.call and now.call.model_dump(mode="json"),
    )
