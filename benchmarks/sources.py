"""Calls of imported tools: their rate over the baseline's and a proxy's, and what they do to memory."""

import asyncio
import itertools
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import psutil
import yaml

from benchmarks import baseline, ceiling, client, stage
from benchmarks.figures import Figure, expect
from benchmarks.throughput import Echo, rate
from tests.support.environment import CHECKOUT

CALLERS = 16
ROUNDS = 3
WARMING_CALLS = 100
SOAK_CALLS = 20_000
LARGE_REPLIES = 48

Turns = dict[tuple[str, str], tuple[int, str, Echo]]  # By kind of source and side: a port, a token and a call.

# A tool, its inputs, and how the call must end. A result may have 16 MiB, and a file more.
LARGE: dict[str, tuple[str, dict[str, object], str]] = {
    "MCP, 30 MiB of text": ("plain_large", {"mib": 30}, "failed"),
    "MCP, a 30 MiB image as an event": ("plain_large", {"mib": 30, "image": True, "events": True}, "succeeded"),
    "OpenAPI, 30 MiB of JSON": ("api_large", {"mib": 30}, "failed"),
    "OpenAPI, 15 MiB of JSON": ("api_large", {"mib": 15}, "succeeded"),
}


async def measure() -> AsyncIterator[Figure]:
    """Without `BENCHMARK_BASELINE`, it compares with the proxy alone."""
    checkouts = {"ours": CHECKOUT}
    if os.environ.get("BENCHMARK_BASELINE"):
        checkouts["baseline"] = Path(os.environ["BENCHMARK_BASELINE"])
    with (
        _sources() as (manifest, upstream),
        ceiling.fastmcp("fastmcp_proxy:connected", UPSTREAM=upstream) as proxy,
    ):
        for database, kind in ("SQLite", "embedded"), ("PostgreSQL", "production"):
            with ExitStack() as stack:
                turns: Turns = {("MCP", "proxy"): (proxy, "", ceiling.echo)}
                for side, checkout in checkouts.items():
                    port, token = stack.enter_context(baseline.serving(checkout, kind, manifest))
                    turns["MCP", side] = (port, token, _echo("fast_echo"))
                    turns["OpenAPI", side] = (port, token, _echo("api_echo"))
                rates = await _in_turns(turns)
            for what in "MCP", "OpenAPI":
                yield Figure(f"{database}, {what}: through us", median(rates[what, "ours"]), "calls/s")
                if "baseline" in checkouts:
                    ratio = _ratio(rates[what, "ours"], rates[what, "baseline"])
                    yield Figure(f"{database}, {what}: over the baseline's", ratio, at_least=0.85)
            ratio = _ratio(rates["MCP", "ours"], rates["MCP", "proxy"])
            yield Figure(f"{database}, MCP: over FastMCP's connected proxy", ratio)


async def _in_turns(turns: Turns) -> dict[tuple[str, str], list[float]]:
    for turn in turns.values():
        await rate(*turn, CALLERS, 0, calls=WARMING_CALLS)
    rates = defaultdict(list)
    for _ in range(ROUNDS):
        for name in sorted(turns):
            rates[name].append(await rate(*turns[name], CALLERS, 0))
    return rates


def _ratio(ours: list[float], theirs: list[float]) -> float:
    return median(a / b for a, b in zip(ours, theirs, strict=True))


async def measure_soak() -> AsyncIterator[Figure]:
    """Calls of a tool in code, of two MCP servers and of an HTTP API. One server keeps a session per conversation."""
    numbers = itertools.count()

    async def mixed(connection: client.Connection, inputs: dict[str, object]) -> None:
        number = next(numbers)
        tool = ("echo", "fast_echo", "plain_echo", "api_echo")[number % 4]
        text = f"{inputs['text']} " * (1 + number % 7) ** 3
        call = await connection.execute(tool, {"text": text}, conversation=str(number // 40))
        expect(call["result"], text)

    with _sources() as (manifest, _), stage.embedded() as ours:
        ours.deployment.apply(manifest)
        web = ours.web.server()
        megabytes = []
        for quarter in range(1, 5):
            await rate(ours.web.port, ours.token, mixed, CALLERS, 0, calls=SOAK_CALLS // 4)
            megabytes.append(web.memory_info().rss / 1e6)
            yield Figure(f"Memory after {quarter * SOAK_CALLS // 4:,} mixed calls", megabytes[-1], "MB")
        yield Figure("Its growth over the second half", megabytes[3] - megabytes[1], "MB", at_most=5)
        yield Figure("Open files at the end", web.num_fds(), at_most=200)


async def measure_large_replies() -> AsyncIterator[Figure]:
    """All are chunked, so nothing says beforehand how large they are."""
    with _sources() as (manifest, _), stage.production() as ours:
        ours.deployment.apply(manifest)
        web = ours.web.server()

        async def call(tool: str, inputs: dict[str, object], status: str) -> None:
            async with ours.connect() as connection:
                made = await connection.execute(tool, inputs, 202, wait=0)
                while not made["finished_at"]:
                    made = await connection.request(f"/calls/{made['id']}?wait=60")
                expect(made["status"], status)

        for name, case in LARGE.items():
            calls = asyncio.gather(*(call(*case) for _ in range(LARGE_REPLIES)))
            yield Figure(f"{LARGE_REPLIES} at once, {name}", await _peak(web, calls), "MB", at_most=1000)


async def _peak(process: psutil.Process, work: asyncio.Future[list[None]]) -> float:
    peak = 0
    while not work.done():
        peak = max(peak, process.memory_info().rss)
        await asyncio.wait([work], timeout=0.02)
    work.result()
    return peak / 1e6


@contextmanager
def _sources() -> Iterator[tuple[str, str]]:
    """Gives a manifest that switches the sources' tools on, and the address of FastMCP's server."""
    with ceiling.fastmcp() as fast, ceiling.fastmcp("plain_source:application") as plain:
        sources = {
            "fast": {"url": f"http://127.0.0.1:{fast}/mcp"},
            "plain": {"url": f"http://127.0.0.1:{plain}/mcp"},
            "api": {"url": f"http://127.0.0.1:{plain}", "document": f"http://127.0.0.1:{plain}/openapi.json"},
        }
        tools = {f"{name}_*": {"enabled": True, "approval": "never"} for name in sources}
        yield yaml.safe_dump({"sources": sources, "agents": {"support": {"tools": tools}}}), sources["fast"]["url"]


def _echo(tool: str) -> Echo:
    async def echo(connection: client.Connection, inputs: dict[str, object]) -> None:
        expect((await connection.execute(tool, {"text": inputs["text"]}))["result"], inputs["text"])

    return echo
