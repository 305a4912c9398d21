"""Authenticated, recorded calls a second, over those of bare FastMCP. And what many calls do to memory."""

import asyncio
import itertools
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from benchmarks import ceiling, client, filling, stage
from benchmarks.figures import Figure, expect

Echo = Callable[[client.Connection, dict[str, object]], Awaitable[None]]

ROUNDS = 5
SECONDS = 3


async def measure() -> AsyncIterator[Figure]:
    with ceiling.fastmcp() as theirs:
        for name, deployed in ("SQLite", stage.embedded), ("PostgreSQL", stage.production):
            with deployed() as ours:
                for what, callers, pause, target in ("no-op", 16, 0, 0.15), ("200 ms", 64, 0.2, 0.5):
                    rounds = [
                        (
                            await rate(ours.web.port, ours.token, echo, callers, pause),
                            await rate(theirs, "", ceiling.echo, callers, pause),
                        )
                        for _ in range(ROUNDS + 1)
                    ][1:]  # The first warms both up.
                    label = f"{name}, {what} tool, {callers} callers"
                    yield Figure(f"{label}: ours", statistics.median(a for a, _ in rounds), "calls/s")
                    yield Figure(f"{label}: FastMCP", statistics.median(b for _, b in rounds), "calls/s")
                    yield Figure(f"{label}: ratio", statistics.median(a / b for a, b in rounds), at_least=target)


async def measure_memory() -> AsyncIterator[Figure]:
    with stage.production() as ours:
        web = ours.web.server()
        await rate(ours.web.port, ours.token, echo, 16, 0, calls=2000)
        warm = web.memory_info().rss / 1e6
        await rate(ours.web.port, ours.token, echo, 16, 0, calls=50_000)
        after = web.memory_info().rss / 1e6
        yield Figure("A web process's memory after 52,000 calls", after, "MB", at_most=180)
        yield Figure("Its growth over the last 50,000", after - warm, "MB", at_most=10)
        with filling.connect(ours.deployment) as database:
            [size] = next(
                database.execute("SELECT pg_total_relation_size('tools_app_call') / count(*) FROM tools_app_call")
            )
        yield Figure("One of those calls in PostgreSQL, with its indexes", size, "bytes")


async def echo(connection: client.Connection, inputs: dict[str, object]) -> None:
    expect((await connection.execute("echo", inputs))["result"], inputs["text"])


async def rate(port: int, token: str, call: Echo, callers: int, pause: float, *, calls: int | None = None) -> float:
    """Calls a second, over that many `calls` or else `SECONDS`. Each has its own text, which must come back."""
    started, numbers = time.perf_counter(), itertools.count()

    async def caller() -> int:
        made = 0
        async with client.connect(port, token) as connection:
            for number in numbers:
                if number >= calls if calls else time.perf_counter() - started > SECONDS:
                    break
                await call(connection, {"text": f"call {number}", "seconds": pause})
                made += 1
        return made

    return sum(await asyncio.gather(*(caller() for _ in range(callers)))) / (time.perf_counter() - started)
