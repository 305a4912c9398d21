"""How long a large toolset takes to save for many agents, and what it costs the admin's pages and a call."""

import json
import statistics
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import admin, filling, stage, statements
from benchmarks.figures import Figure, expect
from tests.support.deployment import standalone

TOOLS, AGENTS = 200, 100
SAVES = {"Adding": TOOLS, "Changing": TOOLS, "Removing": 0, "Giving back": TOOLS}  # How many tools each leaves.
PAGES = (
    *("", "tools_app/toolset/", "tools_app/toolset/shared/change/", "tools_app/toolset/shared/history/"),
    *("tools_app/agent/", "tools_app/agent/agent_7/change/", "tools_app/agent/agent_7/history/"),
    *("tools_app/agenttool/", "tools_app/tool/grid/", "tools_app/tool/tool_7/change/", "tools_app/variable/"),
)

# Prints the seconds that a manifest takes to apply, and how many tools agents then have.
APPLY = """
import time
from django.contrib.auth.models import User
from tools_app.models import AgentTool
from tools_app.setup import manifest
started = time.perf_counter()
manifest.apply({text!r}, prune=True, by=User.objects.get(username="root"))
print(time.perf_counter() - started, AgentTool.objects.count())
"""

MOVE = """
from tools_app.models import AgentTool, Toolset
from tools_app.setup import toolsets
toolsets.make_from(AgentTool.objects.get(tool_id="echo").agent, Toolset(pk="shared"), by=None)
print(AgentTool.objects.get(tool_id="echo").from_toolset)
"""


async def measure() -> AsyncIterator[Figure]:
    tools = Path(__file__).with_name("catalog_tools.py")
    with standalone(tools, {"EXULU_WORKERS": "false"}, production=True) as deployment:
        session = deployment.python(admin.PREPARE).split()[0]
        agents = {f"agent_{number}": {"toolsets": ["shared"]} for number in range(AGENTS)}
        deployment.apply(json.dumps({"toolsets": {"shared": {}}, "agents": agents}))
        for verb, count in SAVES.items():
            entries = {
                f"tool_{number}": {"enabled": True, "alias": f"{verb[0]}{number}", "config": {"endpoint": verb}}
                for number in range(count)
            }
            text = json.dumps({"toolsets": {"shared": {"tools": entries}}})
            seconds, rows = deployment.python(APPLY.format(text=text)).split()
            expect(int(rows), count * AGENTS)
            yield Figure(f"{verb} {TOOLS} tools, for {AGENTS} agents", float(seconds), "s", at_most=5)

        with filling.connect(deployment) as database:
            database.execute("ANALYZE")
        deployment.serve()
        client = deployment.client()
        client.cookies.set("sessionid", session)
        for page in PAGES:
            times = [admin.load(client, f"/admin/{page}")[0] for _ in range(admin.LOADS)]
            yield Figure(f"/admin/{page}", statistics.median(times), "ms", at_most=500)

    with stage.production(**statements.QUIET) as ours:
        expect(ours.deployment.python(MOVE).strip(), "shared")
        further = (await statements.of_a_call(ours)).statements - statements.PLAIN
        yield Figure("Further SQL statements of a call to a toolset's tool", further, at_most=0)
