"""A user's program on each framework. Each step builds its agent anew, and starts from what was saved as text.

`start` and `resume` return what the run waits for, and nothing once it has ended. `resume(None)` gives no decision.
"""

import asyncio
import dataclasses
import json
import uuid

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from exulu_client import langgraph, openai_agents
from exulu_client.pydantic_ai import ExuluTools

BLOCKED = "Blocked, and nothing was done."


class Program:
    """If `guard` is set, the framework's own check before a tool asks it whether the arguments may pass."""

    guard = None

    def __init__(self, client, model, folder):
        self.client, self.model, self.folder = client, model, folder

    def start(self):
        self.saved, self.thread = None, uuid.uuid4().hex
        return self.resume(None)

    def resume(self, approve):
        async def run():
            async with openai.AsyncOpenAI(base_url=self.model.url, api_key="any") as provider:
                return await self.run(provider, approve)

        return asyncio.run(run())


class LangGraph(Program):
    def resume(self, approve):
        model = ChatOpenAI(model="scripted", base_url=self.model.url, api_key="any")
        if not self.saved:
            step = {"messages": ["Go."]}
        elif approve is None:
            step = Command(resume="look again")
        else:
            [asked] = self.saved
            named = {"call": asked["call"], "edits": asked["edits"], "approve": approve}
            step = Command(resume=named if asked["must_be_named"] else approve)
        with SqliteSaver.from_conn_string(str(self.folder / "graph.db")) as saver:
            tools = langgraph.tools(self.client, "support")
            agent = create_agent(model, tools, checkpointer=saver, middleware=self.guards())
            state = agent.invoke(step, {"configurable": {"thread_id": self.thread}})
        self.saved = [each.value for each in state.get("__interrupt__", [])]
        return self.saved

    def guards(self):
        @wrap_tool_call
        def guard(request, handler):
            if self.guard(request.tool_call["args"]):
                return handler(request)
            return ToolMessage(BLOCKED, tool_call_id=request.tool_call["id"])

        return [guard] if self.guard else []


class LangGraphWithoutAThread(Program):
    def resume(self, approve):
        model = ChatOpenAI(model="scripted", base_url=self.model.url, api_key="any")
        create_agent(model, langgraph.tools(self.client, "support")).invoke({"messages": ["Go."]})


class PydanticAI(Program):
    async def run(self, provider, approve):
        agent = pydantic_ai.Agent(
            OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=provider)),
            capabilities=[ExuluTools(self.client, "support"), *self.guards()],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )
        if self.saved:
            history, asked = ModelMessagesTypeAdapter.validate_json(self.saved[0]), json.loads(self.saved[1])
            approvals = dict.fromkeys(asked, True if approve is None else approve)
            answers = pydantic_ai.DeferredToolResults(approvals=approvals, metadata=asked if approve else {})
            result = await agent.run(message_history=history, deferred_tool_results=answers)
        else:
            result = await agent.run("Go.")
        asked = getattr(result.output, "metadata", {})
        self.saved = result.all_messages_json(), json.dumps(asked)
        return list(asked.values())

    def guards(self):
        may_pass = self.guard

        class Guard(AbstractCapability):
            async def before_tool_execute(self, ctx, *, call, tool_def, args):
                if not may_pass(args):
                    raise SkipToolExecution(BLOCKED)
                return args

        return [Guard()] if self.guard else []


class OpenAIAgents(Program):
    conversation = None
    run_config = None
    rejection = agents.ToolGuardrailFunctionOutput.reject_content(BLOCKED)

    async def run(self, provider, approve):
        agents.set_tracing_disabled(True)
        model = agents.OpenAIChatCompletionsModel("scripted", provider)
        tools = await openai_agents.atools(self.client, "support", conversation=self.conversation)
        tools = [dataclasses.replace(tool, tool_input_guardrails=self.guards()) for tool in tools]
        agent = agents.Agent(name="Help", model=model, tools=tools)
        step = await agents.RunState.from_string(agent, self.saved) if self.saved else "Go."
        for interruption in step.get_interruptions() if approve is not None else ():
            (step.approve if approve else step.reject)(interruption)
        result = await self.result_of(agent, step)
        self.saved = result.to_state().to_string()
        return [openai_agents.waiting(result, each) for each in result.interruptions]

    async def result_of(self, agent, step):
        return await agents.Runner.run(agent, step, run_config=self.run_config)

    def guards(self):
        @agents.tool_input_guardrail
        def guard(data):
            if self.guard(json.loads(data.context.tool_arguments)):
                return agents.ToolGuardrailFunctionOutput.allow()
            return self.rejection

        return [guard] if self.guard else []


class OpenAIAgentsStreamed(OpenAIAgents):
    async def result_of(self, agent, step):
        result = agents.Runner.run_streamed(agent, step, run_config=self.run_config)
        async for _ in result.stream_events():
            pass
        return result
