"""Jobs a second over those of bare Celery, and how soon one starts. On PostgreSQL and Redis, with one worker."""

import asyncio
import statistics
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

from celery import Celery

from benchmarks import ceiling, filling, stage
from benchmarks.figures import Figure, expect
from tests.support.environment import clean_environment
from tests.support.process import Process
from tests.support.waiting import wait_for

BATCH = 2000
ROUNDS = 3


async def measure() -> AsyncIterator[Figure]:
    with (
        stage.production(EXULU_HEARTBEAT_SECONDS=60) as ours,
        _bare_worker(ours, "prefork", 1) as usual,
        _bare_worker(ours, "solo", 2) as quickest,
    ):
        worker = ours.deployment.worker()
        delays = [await _start_delay(ours) for _ in range(220)][20:]
        yield Figure("Submit to start of a job, median", statistics.median(delays) * 1000, "ms", at_most=25)
        rounds = [(await _our_rate(ours, worker), _bare_rate(*usual), _bare_rate(*quickest)) for _ in range(ROUNDS)]
        yield Figure("No-op jobs: ours", statistics.median(each[0] for each in rounds), "jobs/s")
        for column, name, target in (1, "its default pool", 0.2), (2, "its solo pool", None):
            label = f"Bare Celery, {name}"
            yield Figure(label, statistics.median(each[column] for each in rounds), "jobs/s")
            yield Figure(f"{label}: ratio", statistics.median(it[0] / it[column] for it in rounds), at_least=target)


async def _start_delay(ours: stage.Stage) -> float:
    """From before the request is sent until the tool's first line."""
    async with ours.connect() as connection:
        sent = time.time()
        delay = float((await connection.execute("now", {}, background=True, wait=30))["result"]) - sent
    await asyncio.sleep(0.02)
    return delay


async def _our_rate(ours: stage.Stage, worker: Process) -> float:
    async def submit(count: int) -> None:
        async with ours.connect() as connection:
            for _ in range(count):
                await connection.execute("echo", {"text": "job"}, 202, background=True)

    with filling.connect(ours.deployment) as database:

        def count(condition: str) -> int:
            return int(next(database.execute(f"SELECT count(*) FROM tools_app_call WHERE {condition}"))[0])

        before = count("result = 'job'")
        with _paused(worker):
            await asyncio.gather(*(submit(BATCH // 8) for _ in range(8)))
        rate = _rate_until(lambda: not count("finished_at IS NULL"))
        expect(count("result = 'job'") - before, BATCH)
    return rate


def _bare_rate(worker: Process, celery: Celery) -> float:
    (marker := worker.log_file.with_suffix(".done")).unlink(missing_ok=True)
    with _paused(worker):
        for left in reversed(range(BATCH)):
            celery.send_task("nothing", ("" if left else str(marker),))
    return _rate_until(marker.exists)


def _rate_until(is_done: Callable[[], bool]) -> float:
    started = time.perf_counter()
    wait_for(is_done, 120)
    return BATCH / (time.perf_counter() - started)


@contextmanager
def _paused(worker: Process) -> Iterator[None]:
    """Both workers are timed on a full queue, so that neither figure is the publisher's."""
    with worker.frozen():
        yield


@contextmanager
def _bare_worker(ours: stage.Stage, pool: str, database: int) -> Iterator[tuple[Process, Celery]]:
    """Prefork has a process for each core. Solo runs one task at a time, and is the quickest when tasks do nothing."""
    broker = f"{str(ours.deployment.env['REDIS_URL']).removesuffix('0')}{database}"
    command = [sys.executable, "-m", "celery", "-A", "bare_celery", "worker", "--pool", pool]
    options = {"cwd": ceiling.PEERS, "env": {**clean_environment(), "BARE_BROKER": broker, "PYTHONUNBUFFERED": "1"}}
    worker: Process = Process(
        command, ours.deployment.folder / f"{pool}.log", lambda: "[queues]" in worker.log, **options
    )
    try:
        worker.start()
        with Celery(broker=broker, set_as_current=False) as celery:
            yield worker, celery
    finally:
        worker.kill(children=True)
