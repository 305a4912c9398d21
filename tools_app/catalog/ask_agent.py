"""Each agent that has a model is also a tool, `ask_<its id>`, by which other agents can ask it a question."""

import asyncio
import functools
import hashlib
import re
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from pydantic import BaseModel, Field

from tools_app.definition.context import ToolContext
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent

PREFIX = "ask_"


class Question(BaseModel):
    message: str = Field(
        min_length=1, description="The whole request. The agent sees nothing else of this conversation."
    )


class _AskAgent(ExuluTool):
    agent_id: str


def everything() -> dict[str, ExuluTool]:
    return {tool_id: _as_tool(*agent) for tool_id, agent in _agents_with_a_model().items()}


def find_many(tool_ids: Iterable[str]) -> dict[str, ExuluTool]:
    """Asks the database only if one of the ids could be an agent's."""
    wanted = [tool_id for tool_id in tool_ids if could_ask_an_agent(tool_id)]
    if not wanted:
        return {}
    agents = _agents_with_a_model()
    return {tool_id: _as_tool(*agents[tool_id]) for tool_id in wanted if tool_id in agents}


def could_ask_an_agent(tool_id: str) -> bool:
    return tool_id.startswith(PREFIX)


def agent_asked_by(tool: ExuluTool) -> str | None:
    """The id of the agent that the tool asks, or None for any other tool."""
    if isinstance(tool, _AskAgent):
        return tool.agent_id
    return None


def asks_itself(tool: ExuluTool, agent_id: str) -> bool:
    return agent_asked_by(tool) == agent_id


def tool_id_of(agent_id: str) -> str:
    """The id of the tool that asks this agent. It has no hyphen and at most 64 characters, and is never another's."""
    plain = agent_id.replace("-", "__")
    if len(plain) <= 52 and re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", agent_id):
        return PREFIX + plain
    return f"{PREFIX}{plain[:52].ljust(52, '_')}{hashlib.sha256(agent_id.encode()).hexdigest()[:8]}"


def _agents_with_a_model() -> dict[str, tuple[str, str, str]]:
    agents = Agent.objects.exclude(model_name="").values_list("pk", "name", "description")
    return {tool_id_of(agent[0]): agent for agent in agents}


@functools.lru_cache(maxsize=1024)
def _as_tool(agent_id: str, name: str, description: str) -> ExuluTool:
    async def ask(inputs: Question, context: ToolContext) -> str:
        answer = await asyncio.to_thread(_load_chat)
        return await answer(agent_id, inputs.message, context)

    tool = _AskAgent.internal(
        type="agent",
        id=tool_id_of(agent_id),
        name=f"Ask {name}",
        description=f"Asks the agent {name!r}, and gives its answer. {description}".strip(),
        category="agents",
        input_schema=Question,
        needs_approval=False,  # The other agent's own tools ask for the approval that they need.
        timeout=600,
        execute=ask,
    )
    vars(tool)["agent_id"] = agent_id
    return tool


def _load_chat() -> Callable[[str, str, ToolContext], Coroutine[Any, Any, str]]:
    """This import points up the layers, because answering makes calls. It takes a second, so it is done on a thread."""
    from tools_app.chat import delegation

    return delegation.answer
