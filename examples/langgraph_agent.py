"""A LangGraph agent that pauses on an approval. Run it with a request, and later again with `yes` or `no`."""

import sys
from typing import Any

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from exulu_client import Client
from exulu_client.langgraph import tools

with Client() as client, SqliteSaver.from_conn_string("agent.db") as saver:
    agent = create_agent("openai:gpt-5-mini", tools(client, "support"), checkpointer=saver)
    chat: Any = {"configurable": {"thread_id": "chat-1"}}
    approve, asked = {"yes": True, "no": False}.get(sys.argv[1]), agent.get_state(chat).interrupts
    answers = {each.id: {**each.value, "approve": approve} for each in asked}
    step: Any = Command(resume=answers) if answers else {"messages": [sys.argv[1]]}
    state = agent.invoke(step, chat)
    print([each.value for each in state.get("__interrupt__", [])] or state["messages"][-1].text)
