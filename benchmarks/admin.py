"""How long the admin's pages take, and how large they are, with a large catalog and a long record of calls."""

import json
import statistics
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2

from benchmarks import filling
from benchmarks.figures import Figure, expect
from tests.support.deployment import Deployment, standalone

TOOLS, IMPORTED, AGENTS, CALLS, REFUSALS = 500, 5000, 100, 1_000_000, 10_000
LOADS = 5

# Switches all the imported tools on for a new agent. Prints one of its rows, and a record of that change.
SWITCH_ON = """
from django.contrib.auth.models import User
from tools_app import catalog
from tools_app.setup import switching
from tools_app.models import Agent, AgentTool

Agent.objects.create(id="everything", name="Everything")
rows = switching.switch("everything", catalog.select(category="erp").ids, on=True, by=User.objects.get(username="root"))
print(rows[0].pk, AgentTool.history.filter(agent="everything").first().pk)
"""

# Prints a superuser's session, then the address of every list in the admin.
PREPARE = """
from django.contrib import admin
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from tools_app.calls.upkeep import totals

while totals.roll_up():
    pass
client = Client()
client.force_login(User.objects.create_superuser("root"), "django.contrib.auth.backends.ModelBackend")
print(client.cookies["sessionid"].value)
for model in admin.site._registry:
    print(reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist"))
"""


async def measure() -> AsyncIterator[Figure]:
    tools = Path(__file__).with_name("catalog_tools.py")
    with standalone(tools, {"EXULU_WORKERS": "false"}, production=True) as deployment:
        _import_an_api(deployment)
        call_id = _fill(deployment)
        filling.count_usage(deployment)
        session, *lists = deployment.python(PREPARE).split()
        pages = [*_pages(call_id), *_pages_of_imported_tools(*deployment.python(SWITCH_ON).split())]
        with filling.connect(deployment) as database:
            database.execute("ANALYZE")
        deployment.serve()
        client = deployment.client()
        client.cookies.set("sessionid", session)
        sizes = {}
        for path in ["/admin/", *lists, *(f"/admin/tools_app/{page}" for page in pages)]:
            name = path.replace("/admin/tools_app/", "").replace(call_id, "ID")
            times, lengths = zip(*(load(client, path) for _ in range(LOADS)), strict=True)
            sizes[name] = max(lengths)
            yield Figure(name, statistics.median(times), "ms", at_most=500)
        largest = max(sizes, key=sizes.__getitem__)
        yield Figure(f"The largest page, {largest}", sizes[largest] / 1000, "kB", at_most=500)


def _fill(deployment: Deployment) -> str:
    """Gives a call's id."""
    filling.add_agents(deployment, agents=AGENTS, tools=TOOLS)
    filling.add_calls(deployment, calls=CALLS, agents=AGENTS, tools=TOOLS)
    with filling.connect(deployment) as database:
        refusal = {"username": "'user_' || n % 1000", "origin": "'rest'", "code": "'not_found'"}
        filling.insert(database, "tools_app_refusedcall", REFUSALS, refusal)
        return str(next(database.execute("SELECT id FROM tools_app_call LIMIT 1"))[0])


def _import_an_api(deployment: Deployment) -> None:
    """The source `erp`, whose tools are `erp_get_ledger0` onwards. Nothing listens at its address."""
    fields = {f"field{n}": {"type": "string", "description": "One of the entry's fields."} for n in range(12)}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    paths = {
        f"/ledgers{n}/{{entry}}": {
            method: {
                "operationId": f"{method}_ledger{n}",
                "summary": f"{method.capitalize()} an entry of ledger {n}",
                "description": "An entry belongs to one ledger, and is kept for ten years. " * 8,
                "tags": [f"area{n % 50}"],
                "parameters": [{"name": "entry", "in": "path", "required": True, "schema": {"type": "string"}}],
                **({"requestBody": body} if method == "put" else {}),
            }
            for method in ("get", "put")
        }
        for n in range(IMPORTED // 2)
    }
    (deployment.folder / "erp.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    deployment.apply(json.dumps({"sources": {"erp": {"document": "erp.json", "url": "http://127.0.0.1:1"}}}))


def _pages_of_imported_tools(row: str, record: str) -> list[str]:
    filters = ("p=40", "q=entry+ledger7", "category=erp&tag=area7&method=PUT")
    return [
        *(
            f"{page}{each}"
            for page in ("tool/?", "tool/grid/?", "agent/tool-list/?agent=everything&")
            for each in filters
        ),
        *(f"agent/everything/{page}/" for page in ("change", "history", "duplicate", "delete")),
        "agent/tool-list/?agent=everything&show=needs-settings",
        "agent/tool-settings/?agent=everything&tool=erp_put_ledger7",
        "agenttool/add/",
        "agenttool/?state=needs-settings",
        f"agenttool/history/{record}/undo/",
        f"call/try/{row}/",
        "call/?q=erp",
        "tool/erp_put_ledger7/change/",
        *(
            f"source/erp/{page}"
            for page in ("overview/", "overview/?q=ledger7&method=GET", "change/", "history/", "delete/")
        ),
    ]


def _pages(call_id: str) -> list[str]:
    day = datetime.now(UTC).date() - timedelta(days=20)
    searches = [
        *(f"q={words}" for words in (call_id, "user_7", "tool_7", "agent_7", "nobody", "user_7+tool_8")),
        *(f"status={status}" for status in ("succeeded", "failed", "denied", "waiting", "asked")),
        *(f"q={words}" for words in ("user_7+failed", "tool_crashed", "error", call_id[:6])),
        f"day=ended&since={day}&until={day + timedelta(days=13)}",
        "tool_id=gone",
        "agent_id=agent_7&status=failed",
        f"q=user_7&since={day}&until={day}",
        f"before={day:%Y%m%d}T000000.0_{call_id}",
    ]
    return [
        *(f"call/?{search}" for search in searches),
        f"call/{call_id}/change/",
        "call/try/1/",
        "refusedcall/?q=user_7",
        *(
            f"usagetotal/?since={since}&{scope}"
            for since in ("", day - timedelta(days=344))
            for scope in ("", "tool_id=tool_7", "agent_id=agent_7", "tool_id=tool_7&agent_id=agent_1")
        ),
        "agent/add/",
        "agent/agent_7/change/",
        "agent/agent_7/history/",
        "agent/tool-settings/?agent=agent_7&tool=tool_7",
        "agenttool/?q=tool_7",
        "agenttool/1/change/",
        "agenttool/1/history/",
        "agenttool/history/",
        "agent/agent_7/duplicate/",
        "tool/grid/",
        "tool/tool_7/change/",
        "tool/tool_7/suspend/",
    ]


def load(client: httpx2.Client, path: str) -> tuple[float, int]:
    """Its milliseconds, and its bytes before any compression."""
    start = time.perf_counter()
    reply = client.get(path, follow_redirects=True)
    expect((path, reply.status_code), (path, 200))
    return (time.perf_counter() - start) * 1000, len(reply.content)
