"""What schedules cost while none is due, and how soon a due one starts."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

from benchmarks import filling, stage, statements
from benchmarks.figures import Figure, expect

SCHEDULES = 1000
IDLE_SECONDS = 30
SAMPLES = 20
RARELY = {"agent": "support", "tool": "now", "user": "ada", "cron": "0 0 29 2 *"}


async def measure() -> AsyncIterator[Figure]:
    with stage.production() as ours:
        ours.deployment.worker()
        await asyncio.sleep(IDLE_SECONDS / 3)  # The processes are still importing.
        cpu_before, statements_before = await _idle_load(ours)
        ours.deployment.apply(json.dumps({"schedules": {f"rare_{number}": RARELY for number in range(SCHEDULES)}}))
        cpu, count = await _idle_load(ours)
        yield Figure("Idle server and worker, with no schedule", cpu_before, "ms CPU/s")
        yield Figure(f"More with {SCHEDULES:,} schedules", cpu - cpu_before, "ms CPU/s", at_most=5)
        yield Figure("More SQL statements a second", count - statements_before, at_most=2)
        delays = [await _delay(ours, f"rare_{number}") for number in range(SAMPLES)]
        yield Figure("From a due time until the tool runs, longest", max(delays), "s", at_most=5)


async def _idle_load(ours: stage.Stage) -> tuple[float, float]:
    """Milliseconds of CPU, and SQL statements, in each second."""
    postgres = ours.deployment.postgres
    assert postgres
    processes = [child for parent in ours.deployment.processes for child in parent.children()]

    def used() -> float:
        return float(sum(sum(each.cpu_times()[:2]) for each in processes))

    statements.log(ours, "all")
    logged, before = len(postgres.log), used()
    await asyncio.sleep(IDLE_SECONDS)
    cpu, count = used() - before, len(statements.verbs(postgres.log[logged:]))
    statements.log(ours, "none")
    return cpu * 1000 / IDLE_SECONDS, count / IDLE_SECONDS


async def _delay(ours: stage.Stage, name: str) -> float:
    """The tool gives the time at which it ran."""
    ended = """
        SELECT status, result FROM tools_app_call JOIN tools_app_schedulestate ON call_id = id
        WHERE schedule_id = %s AND finished_at IS NOT NULL
    """
    with filling.connect(ours.deployment) as database:
        due = time.time()
        database.execute("UPDATE tools_app_schedulestate SET due_at = now() WHERE schedule_id = %s", [name])
        while not (call := database.execute(ended, [name]).fetchone()):  # noqa: ASYNC110 - another process writes it
            await asyncio.sleep(0.05)
    expect(call[0], "succeeded")
    return float(call[1]) - due
