"""Comparisons with the checkout in the folder `BENCHMARK_BASELINE`, which should be one of the release 87745a3."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx2
import psutil

from benchmarks.figures import Figure
from benchmarks.throughput import ROUNDS, echo, rate
from tests.support.environment import CHECKOUT, clean_environment, free_port
from tests.support.process import Process
from tests.support.waiting import PATIENCE, wait_for

CALLERS = 16
STARTS = 3  # Two processes of the same code differ by a few percent for as long as they live.

# Each checkout runs this with its own `stage`, so that it sets up its own database.
SERVE = """
import sys
from benchmarks import stage
with stage.{kind}() as ours:
    if sys.argv[1]:
        ours.deployment.apply(sys.argv[1])
    print(ours.web.port, ours.token, flush=True)
    sys.stdin.read()
"""


async def measure() -> AsyncIterator[Figure]:
    folder = os.environ.get("BENCHMARK_BASELINE")
    if not folder:
        sys.stdout.write("Skipped: set BENCHMARK_BASELINE to the folder of another checkout.\n")
        return
    for name, kind in ("SQLite", "embedded"), ("PostgreSQL", "production"):
        ratios = []
        for _ in range(STARTS):
            with serving(CHECKOUT, kind) as ours, serving(Path(folder), kind) as theirs:
                ratios += [
                    await rate(*ours, echo, CALLERS, 0) / await rate(*theirs, echo, CALLERS, 0)
                    for _ in range(ROUNDS + 1)
                ][1:]  # The first warms both up.
        yield Figure(f"{name}: no-op calls over the baseline's", statistics.median(ratios), at_least=0.9)


async def measure_start() -> AsyncIterator[Figure]:
    """What `scripts/run` does once everything is installed."""
    folder = os.environ.get("BENCHMARK_BASELINE")
    if not folder:
        sys.stdout.write("Skipped: set BENCHMARK_BASELINE to the folder of another checkout.\n")
        return
    rounds = [(_start_demo(CHECKOUT), _start_demo(Path(folder))) for _ in range(ROUNDS + 1)]
    rounds = rounds[1:]  # The first compiles the modules.
    ratios = [ours.seconds / theirs.seconds for ours, theirs in rounds]
    yield Figure("The demo's time to its first call", statistics.median(ours.seconds for ours, _ in rounds), "s")
    yield Figure("That time over the baseline's", statistics.median(ratios), at_most=1)
    yield Figure("The parent process's memory", max(ours.megabytes for ours, _ in rounds), "MB", at_most=25)


class _Start(NamedTuple):
    seconds: float
    megabytes: float  # Of the first process.


def _start_demo(checkout: Path) -> _Start:
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        env = {**clean_environment(), "EXULU_DATA_DIR": folder}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, checkout / "manage.py", "serve", "--demo", "--port", port]
        demo = Process(command, Path(folder, "log"), lambda: True, cwd=checkout, env=env)
        started = time.perf_counter()
        demo.start()
        try:
            token = wait_for(lambda: re.findall(r"Bearer ([^']+)'", demo.log), what="the demo's token")[0]
            httpx2.post(
                f"http://127.0.0.1:{port}/api/v1/agents/support/tools/price_lookup/execute",
                json={"inputs": {"sku": "PROD-001"}},
                headers={"Authorization": f"Bearer {token}"},
                timeout=PATIENCE,
                trust_env=False,
            ).raise_for_status()
            return _Start(time.perf_counter() - started, psutil.Process(demo.pid).memory_info().rss / 1e6)
        finally:
            demo.stop()


@contextmanager
def serving(checkout: Path, kind: str, manifest: str = "") -> Iterator[tuple[int, str]]:
    """Gives a port and a token. The server stops when its input is closed."""
    command = [sys.executable, "-c", SERVE.format(kind=kind), manifest]
    with subprocess.Popen(command, cwd=checkout, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        port, token = child.stdout.readline().split()
        yield int(port), token
