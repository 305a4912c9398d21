import argparse
import asyncio
import resource
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from benchmarks import (
    admin,
    baseline,
    bounds,
    chat,
    company,
    dialects,
    documents,
    files,
    jobs,
    mcp_calls,
    processes,
    rules,
    schedules,
    search,
    shaping,
    sources,
    steps,
    stored,
    throughput,
    toolsets,
    waits,
    webhooks,
    worst_inputs,
)
from benchmarks.figures import Figure

Scenario = Callable[[], AsyncIterator[Figure]]

SCENARIOS: dict[str, Scenario] = {
    "dialects": dialects.measure,
    "mcp": mcp_calls.measure,
    "admin": admin.measure,
    "baseline": baseline.measure,
    "backlog": bounds.measure_backlog,
    "sizes": bounds.measure_sizes,
    "chat": chat.measure,
    "company": company.measure,
    "documents": documents.measure,
    "files": files.measure,
    "jobs": jobs.measure,
    "large-replies": sources.measure_large_replies,
    "memory": throughput.measure_memory,
    "processes": processes.measure,
    "rules": rules.measure,
    "schedules": schedules.measure,
    "toolsets": toolsets.measure,
    "search": search.measure_quality,
    "search-cost": search.measure_cost,
    "soak": sources.measure_soak,
    "shaping": shaping.measure,
    "sources": sources.measure,
    "start": baseline.measure_start,
    "steps": steps.measure,
    "stored": stored.measure,
    "throughput": throughput.measure,
    "waits": waits.measure,
    "webhooks": webhooks.measure,
    "worst-inputs": worst_inputs.measure,
}
SCENARIO_SECONDS = 600
OPEN_FILES = 8192


async def report(scenario: Scenario) -> bool:
    """Prints each figure as it comes, and says whether all kept their bounds."""
    met = True
    async with asyncio.timeout(SCENARIO_SECONDS):
        async for figure in scenario():
            sys.stdout.write(f"{figure}\n")
            sys.stdout.flush()
            met &= figure.is_met
    return met


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Exits with 1 if a figure breaks its bound."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"By default all: {', '.join(SCENARIOS)}.")
    names = parser.parse_args().names or list(SCENARIOS)
    if unknown := set(names) - set(SCENARIOS):
        parser.error(f"There is no scenario {min(unknown)!r}. Choose among: {', '.join(SCENARIOS)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # The servers inherit it.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))
    met = [asyncio.run(report(SCENARIOS[name])) for name in names]
    return 0 if all(met) else 1


sys.exit(main())
