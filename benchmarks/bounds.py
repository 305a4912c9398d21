"""What large calls cost in memory when they are listed or streamed, and what a backlog costs the file broker."""

import asyncio
import contextlib
import resource
import socket
import sqlite3
import statistics
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from benchmarks import stage
from benchmarks.figures import Figure, expect
from tests.support.waiting import wait_for

MEMORY_CAP = 3 * 2**30  # Of address space, which includes every thread's stack and heap.
TIMED_JOBS = 400
ROUNDS = 3

SIGN_IN = """
from django.contrib.auth.models import User
from django.test import Client
(client := Client()).force_login(User.objects.get())
print(client.cookies["sessionid"].value)
"""
QUEUE = """
from django.db import transaction
from tools_app import exulu
with transaction.atomic():
    for _ in range({count}):
        exulu.tools["echo"].enqueue(agent="support", inputs={{"text": "job"}})
"""


async def measure_sizes() -> AsyncIterator[Figure]:
    with stage.production() as ours:
        client = ours.deployment.client(ours.token)

        def execute(tool: str, **inputs: object) -> str:
            reply = client.post(f"/api/v1/agents/support/tools/{tool}/execute", json={"inputs": inputs, "wait": 60})
            return str(reply.raise_for_status().json()["id"])

        for number in range(100):
            execute("gated_text", text=f"{number} {'x' * 4_000_000}")
        found = execute("many_items", megabytes=10, times=50)
        client.cookies["sessionid"] = ours.deployment.python(SIGN_IN)

        def leave_unread() -> None:
            with socket.create_connection(("127.0.0.1", ours.web.port)) as stream:
                headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {ours.token}"
                stream.sendall(f"GET /api/v1/calls/{found}/events HTTP/1.1\r\n{headers}\r\n\r\n".encode())
                time.sleep(3)
                expect(stream.recv(12), b"HTTP/1.1 200")

        actions: dict[str, Callable[[], object]] = {
            "GET /calls, with 100 calls of 4 MB": lambda: client.get("/api/v1/calls?limit=200").raise_for_status(),
            "/approvals, likewise": lambda: expect(client.get("/approvals").text.count("Open the call"), 100),
            "An unread stream of 50 times 10 MB of items": leave_unread,
        }
        for name, action in actions.items():
            ours.web.restart()  # Memory that an earlier step has freed would hide this one's.
            ours.web.server().rlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
            execute("echo", text="warm")
            yield Figure(name, peak_growth(ours.web.server().pid, action), "MB", at_most=50)


def peak_growth(pid: int, action: Callable[[], object]) -> float:
    """How far resident memory rose at its highest, by Linux's own high-water mark."""

    def peak() -> float:
        return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000

    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = peak()
    action()
    return peak() - before


async def measure_backlog() -> AsyncIterator[Figure]:
    """Both queues are overdue, so the sweeper is sending their jobs again meanwhile. The two take turns."""
    with stage.embedded() as short, stage.embedded() as long:
        long.web.stop()
        short.web.stop()
        for _ in range(4):
            await asyncio.to_thread(long.deployment.python, QUEUE.format(count=5000))
        rounds = []
        for _ in range(ROUNDS):
            short.deployment.python(QUEUE.format(count=500))
            rounds.append((_milliseconds_a_job(short), _milliseconds_a_job(long)))
        yield Figure("A job on the file broker, with 500 queued", statistics.median(a for a, _ in rounds), "ms")
        yield Figure("With 20,000 queued", statistics.median(b for _, b in rounds), "ms")
        yield Figure("Ratio", statistics.median(b / a for a, b in rounds), at_most=1.5)
        expect(len(list(long.deployment.data.glob("broker/*/*.message"))) <= 20_000, True)


def _milliseconds_a_job(ours: stage.Stage) -> float:
    file = ours.deployment.data / "exulu.sqlite3"
    with contextlib.closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as database:

        def ended() -> int:
            return int(
                database.execute("SELECT count(*) FROM tools_app_call WHERE finished_at IS NOT NULL").fetchone()[0]
            )

        database.execute("UPDATE tools_app_call SET due_at = created_at WHERE status = 'queued'")
        before, worker = ended(), ours.deployment.worker()
        wait_for(lambda: ended() > before)
        started, before = time.perf_counter(), ended()
        wait_for(lambda: ended() >= before + TIMED_JOBS, 300)
        each = (time.perf_counter() - started) / (ended() - before)
        worker.stop()
    return each * 1000
