"""Listing 200 tools in each provider's shape."""

import statistics
import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, expect
from benchmarks.stage import production
from tools_app.definition.dialects import DIALECTS

TOOLS, ROUNDS = 200, 50


async def measure() -> AsyncIterator[Figure]:
    strict = [f"{name}&strict=true" for name, dialect in DIALECTS.items() if dialect.strict]
    with production(EXULU_TOOL_MODULES="benchmarks.many_tools") as stage:
        async with stage.connect() as connection:
            for query in sorted([*DIALECTS, *strict]):
                delays = []
                for _ in range(ROUNDS):
                    started = time.monotonic()
                    listed = await connection.request(f"/agents/support/tools?category=orders&dialect={query}")
                    delays.append(1000 * (time.monotonic() - started))
                    expect(len(listed["results"]), TOOLS)
                yield Figure(f"{TOOLS} tools as {query}, median", statistics.median(delays), "ms", at_most=50)
