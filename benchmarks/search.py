"""Searching the tools of the documents in BENCHMARK_DOCUMENTS: how well beside FastMCP's BM25, and at what cost."""

import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from benchmarks import ceiling, client, documents, stage, throughput
from benchmarks.figures import Figure, expect
from tests.support.deployment import Deployment
from tests.support.environment import clean_environment

TOOLS, CALLS, STARTS = 5000, 500, 5
THEIR_SECONDS = 180

# By half and document: each query, with the operations that are right for it.
QUERIES: dict[str, dict[str, dict[str, str]]] = yaml.safe_load(
    Path(__file__).with_name("search_queries.yaml").read_text()
)
ROUTES = """
import json
from tools_app.models import SourceTool
print(json.dumps(dict(SourceTool.objects.values_list("pk", "route"))))
"""
RESYNC = """
import uuid
from tools_app.models import SourceState
SourceState.objects.filter(pk={source!r}).update(stamp=uuid.uuid4())
"""

Found = dict[str, dict[str, list[str]]]  # By document and query: the operations, best first.


async def measure_quality() -> AsyncIterator[Figure]:
    """Each document is the source of an agent of its own."""
    files = {file.stem: file for file in documents.files() if any(file.stem in half for half in QUERIES.values())}
    if not files:
        return
    ours: Found = {}
    with stage.embedded() as staged:
        agents = {name: {"open_to_all": True, "tools": {f"{name}_*": {"enabled": True}}} for name in files}
        for name, file in files.items():
            staged.deployment.apply(json.dumps({"sources": {name: _source(file)}, "agents": {name: agents[name]}}))
        routes = json.loads(staged.deployment.python(ROUTES))
        async with staged.connect() as connection:
            for name in files:
                ours[name] = {it: [routes[hit] for hit in await _search(connection, name, it)] for it in _queries(name)}
    theirs = {name: hits for name, file in files.items() if (hits := _by_fastmcp(file, _queries(name)))}
    for half in QUERIES:
        for figure in _shares(half, "ours", ours):
            yield figure
        for label, found in ("ours on FastMCP's documents", {it: ours[it] for it in theirs}), ("FastMCP", theirs):
            for figure in _shares(half, label, found):
                yield figure


def _shares(half: str, label: str, found: Found) -> Iterator[Figure]:
    judged = [
        [route in right.split(" | ") for route in found[name][query]]
        for name in found
        for query, right in QUERIES[half].get(name, {}).items()
    ]
    for top in (1, 5) if judged else ():
        share = 100 * statistics.mean(any(each[:top]) for each in judged)
        yield Figure(f"{half}, {label}: top {top} of {len(judged)}", share, "%")


def _by_fastmcp(file: Path, queries: list[str]) -> dict[str, list[str]]:
    """A document that it refuses, or takes too long over, is left out of the comparison."""
    command, asked = [ceiling.python(), ceiling.PEERS / "fastmcp_search.py", file], json.dumps(queries).encode()
    try:
        done = subprocess.run(
            command, input=asked, capture_output=True, timeout=THEIR_SECONDS, check=True, env=clean_environment()
        )
    except subprocess.SubprocessError as error:
        sys.stdout.write(f"FastMCP gave nothing for {file.name}: {type(error).__name__}.\n")
        return {}
    return dict(json.loads(done.stdout))


async def measure_cost() -> AsyncIterator[Figure]:
    """One agent has all the documents' tools. Documents are imported again under new names until there are enough."""
    if not (files := documents.files()):
        return
    with stage.production(EXULU_MCP="true") as empty, stage.production(EXULU_MCP="true") as full:
        sources, routes = dict[str, Path](), dict[str, str]()
        for number, file in enumerate(itertools.cycle(files)):
            if len(routes) >= TOOLS:
                break
            sources[f"s{number}"] = file
            full.deployment.apply(json.dumps({"sources": {f"s{number}": _source(file)}}))
            routes = json.loads(full.deployment.python(ROUTES))
        yield Figure("Imported tools, all switched on for one agent", len(routes))
        for figure in itertools.chain(_manifests(full.deployment, list(sources)), _starts(empty, full)):
            yield figure
        async with empty.connect() as to_empty, full.connect() as to_full:
            pairs = [(await _ms(_echo(to_empty)), await _ms(_echo(to_full))) for _ in range(CALLS)]
        with_none, with_all = (statistics.median(each) for each in zip(*pairs, strict=True))
        yield Figure("A call, with none imported", with_none, "ms")
        yield Figure("A call, with all: ratio", with_all / with_none, at_most=1.1)
        async for figure in _searches(full, largest=max(sources, key=lambda name: sources[name].stat().st_size)):
            yield figure
        async for figure in _lists(full, len(routes)):
            yield figure


def _manifests(deployment: Deployment, sources: list[str]) -> Iterator[Figure]:
    """Each figure includes the start of the command."""
    patterns = {"agents": {"support": {"tools": {f"{name}_*": {"enabled": True} for name in sources}}}}
    yield Figure(
        "Switching them on with a manifest's patterns", _s(lambda: deployment.apply(json.dumps(patterns))), "s"
    )
    yield Figure("Applying that again", _s(lambda: deployment.apply(json.dumps(patterns))), "s")
    exported: list[str] = []
    yield Figure("Exporting", _s(lambda: exported.append(deployment.manage("export").stdout)), "s")
    yield Figure("Applying the export", _s(lambda: deployment.apply(exported[0])), "s")


def _starts(empty: stage.Stage, full: stage.Stage) -> Iterator[Figure]:
    def start(deployment: Deployment) -> tuple[float, float]:
        started, web = time.perf_counter(), deployment.serve()
        seconds, megabytes = time.perf_counter() - started, web.server().memory_info().rss / 1e6
        web.kill()
        return seconds, megabytes

    rounds = [(*start(empty.deployment), *start(full.deployment)) for _ in range(STARTS)]
    seconds, megabytes, seconds_full, megabytes_full = (statistics.median(each) for each in zip(*rounds, strict=True))
    yield Figure("Start-up, with none imported", seconds, "s")
    yield Figure("Start-up, with all: ratio", seconds_full / seconds, at_most=1.15)
    yield Figure("Memory after start-up, with all: ratio", megabytes_full / megabytes, at_most=1.05)


async def _searches(full: stage.Stage, largest: str) -> AsyncIterator[Figure]:
    queries = [query for half in QUERIES.values() for labelled in half.values() for query in labelled]

    async def search(query: str = queries[0]) -> float:
        async with full.connect() as connection:
            return await _ms(_search(connection, "support", query))

    before = full.usage().megabytes
    yield Figure("A process's first search", await search(), "ms")
    yield Figure("Memory that it adds", full.usage().megabytes - before, "MB")
    delays = [await search(query) for query in queries]
    yield Figure("A search, median", statistics.median(delays), "ms", at_most=50)
    yield Figure("A search, 95th percentile", statistics.quantiles(delays, n=20)[-1], "ms", at_most=50)
    reworded = {f"{largest}_*list*": {"description": "Lists them."}, f"{largest}_*delete*": {"enabled": False}}
    full.deployment.apply(json.dumps({"agents": {"support": {"tools": reworded}}}))
    yield Figure("The first after many tools are reworded or switched off", await search(), "ms")
    full.deployment.python(RESYNC.format(source=largest))
    yield Figure("The first after the largest source has changed", await search(), "ms")
    full.deployment.apply(json.dumps({"agents": {"support": {"tools": {f"{largest}_*": {"enabled": True}}}}}))


async def _lists(full: stage.Stage, at_least: int) -> AsyncIterator[Figure]:
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    http = full.deployment.client(full.token)

    def by_rest() -> None:
        expect(len(http.get("/api/v1/agents/support/tools").json()["results"]) >= at_least, True)

    def by_mcp() -> None:
        reply = http.post("/mcp/support", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=headers)
        expect(len(json.loads(reply.text[reply.text.index("{") :])["result"]["tools"]) >= at_least, True)

    yield Figure("A process's first list of them all, by REST", _s(by_rest), "s")
    yield Figure("The next", _s(by_rest), "s")
    yield Figure("The next, by MCP", _s(by_mcp), "s")
    yield Figure("The web process's memory after those", full.usage().megabytes, "MB")


def _source(file: Path) -> dict[str, str]:
    return {"document": str(file), "url": "http://127.0.0.1:1"}


def _queries(document: str) -> list[str]:
    return [query for half in QUERIES.values() for query in half.get(document, {})]


async def _search(connection: client.Connection, agent: str, query: str) -> list[str]:
    reply = await connection.request(f"/agents/{agent}/tools?{urlencode({'q': query, 'limit': 5})}")
    return [each["id"] for each in reply["results"]]


async def _echo(connection: client.Connection) -> None:
    await throughput.echo(connection, {"text": "timed"})


async def _ms(work: Awaitable[Any]) -> float:
    started = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - started)


def _s(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
