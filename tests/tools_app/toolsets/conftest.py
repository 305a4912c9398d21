"""The toolset `basics` gives `search` and `greet` to three agents."""

import json

import pytest

from tests.tools_app.admin.conftest import root, search, search_inputs, staff  # noqa: F401 (fixtures)
from tools_app.models import AgentTool
from tools_app.setup import manifest

ADMIN = "/admin/tools_app"
AGENTS = ("legal", "sales", "support")
PAGE = f"{ADMIN}/toolset/basics/change/"


def apply(by=None, prune=False, dry_run=False, **sections):
    return manifest.apply(json.dumps(sections), by=by, prune=prune, dry_run=dry_run)


def edit(tool, **settings):
    return apply(toolsets={"basics": {"tools": {tool: settings}}})


def held(tool, setting):
    """What each agent that has the tool holds for the setting."""
    return dict(AgentTool.objects.filter(tool_id=tool).values_list("agent", setting))


def everywhere(value):
    return dict.fromkeys(AGENTS, value)


def limits(api):
    """The limit with which `search` runs on each agent."""
    return [json.loads(api.call("search", agent=agent)["result"])["limit"] for agent in AGENTS]


def go_back(client, record, verb="undo"):
    """Confirms the page, and gives the reply."""
    return client.submit(f"{ADMIN}/{record.instance_type._meta.model_name}/history/{record.pk}/{verb}/")


@pytest.fixture
def basics(search, register, support):  # noqa: F811
    def greet(name: str = "you") -> str:
        return f"Hello {name}"

    register(greet)
    tools = {"search": {"enabled": True, "config": {"limit": 3}}, "greet": {"enabled": True, "description": "Shared."}}
    apply(
        toolsets={"basics": {"tools": tools}},
        agents={agent: {"open_to_all": True, "toolsets": ["basics"]} for agent in AGENTS},
    )
