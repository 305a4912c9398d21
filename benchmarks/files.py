"""100 MB up and down with curl, beside a bare Starlette route, and ordinary calls beside slow downloads."""

import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import stage
from benchmarks.bounds import peak_growth
from benchmarks.figures import Figure, expect
from tests.support.environment import CHECKOUT, free_port
from tests.support.process import Process

MEGABYTES = 100
ROUNDS = 7
SLOW_READERS = 50


async def measure() -> AsyncIterator[Figure]:
    with stage.production() as ours, _starlette(ours.deployment.folder) as theirs:
        (source := ours.deployment.folder / "source.bin").write_bytes(os.urandom(MEGABYTES * 10**6))
        (small := ours.deployment.folder / "small.bin").write_bytes(b"warm")
        address = f"{ours.web.url}/api/v1/files"
        _there_and_back(address, ours.token, small)
        growth = peak_growth(ours.web.server().pid, lambda: _there_and_back(address, ours.token, source))
        yield Figure("Memory that 100 MB up and down adds", growth, "MB", at_most=30)

        rounds = [[_there_and_back(each, ours.token, source) for each in (address, theirs)] for _ in range(ROUNDS)]
        for step, name in enumerate(("Upload", "Download")):
            own, bare = (statistics.median(MEGABYTES / each[side][step] for each in rounds) for side in (0, 1))
            yield Figure(name, own, "MB/s")
            yield Figure(f"{name}, bare Starlette", bare, "MB/s")
            yield Figure(f"{name}, ratio", own / bare, at_least=0.5)

        alone = _call_milliseconds(ours)
        with _slow_downloads(_upload(address, ours.token, source), ours.token) as read_a_little:
            beside = _call_milliseconds(ours, read_a_little)
        yield Figure("A call by itself, median", alone, "ms")
        yield Figure(f"A call beside {SLOW_READERS} slow downloads, median", beside, "ms", at_most=1.5 * alone)


def _curl(token: str, *arguments: object) -> str:
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "-H", f"Authorization: Bearer {token}", *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, timeout=120).stdout


def _upload(address: str, token: str, source: Path) -> str:
    return str(json.loads(_curl(token, address, "-F", f"file=@{source}"))["url"])


def _there_and_back(address: str, token: str, source: Path) -> tuple[float, float]:
    """The seconds that the upload took, and the download."""
    started, url, uploaded = time.perf_counter(), _upload(address, token, source), time.perf_counter()
    expect(int(_curl(token, url, "-o", os.devnull, "-w", "%{size_download}")), source.stat().st_size)
    return uploaded - started, time.perf_counter() - uploaded


@contextlib.contextmanager
def _starlette(folder: Path) -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "starlette_files:app", "--port", port]
    command += ["--app-dir", CHECKOUT / "benchmarks/peers"]
    server: Process = Process(command, folder / "starlette.log", lambda: "running on" in server.latest_log, cwd=folder)
    server.start()
    try:
        yield f"http://127.0.0.1:{port}/files"
    finally:
        server.stop()


@contextlib.contextmanager
def _slow_downloads(url: str, token: str) -> Iterator[Callable[[int], None]]:
    """Gives a function that makes one of the readers take another 64 KiB."""
    parts = urlsplit(url)
    request = f"GET {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
    with contextlib.ExitStack() as stack:
        readers = [
            stack.enter_context(socket.create_connection(("127.0.0.1", parts.port))) for _ in range(SLOW_READERS)
        ]
        for reader in readers:
            reader.sendall(request)
            expect(reader.recv(12), b"HTTP/1.1 200")
        yield lambda turn: expect(bool(readers[turn % SLOW_READERS].recv(2**16)), True)


def _call_milliseconds(ours: stage.Stage, between: Callable[[int], None] = lambda turn: None) -> float:
    client, times = ours.deployment.client(ours.token), []
    for turn in range(500):
        between(turn)
        started = time.perf_counter()
        reply = client.post("/api/v1/agents/support/tools/echo/execute", json={"inputs": {"text": "a"}})
        times.append(time.perf_counter() - started)
        expect(reply.json()["status"], "succeeded")
    return statistics.median(times) * 1000
