"""The things that go wrong during the drill. Each function returns when the site should be whole again."""

import random
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import httpx2

from drill.site import DB_POOL_SIZE, POOL_SIZE, Site
from tests.support.waiting import PATIENCE, wait_for

KILLED = ("web", "worker", "Redis", "PostgreSQL", "MCP server")

# For each tool: how many calls are sure to ruin one of two processes, and what that process must then say.
MISBEHAVING = {
    "never_returns": (2 * POOL_SIZE, "threads are blocked"),
    "holds_a_connection": (2 * DB_POOL_SIZE, "of the tools' database connections"),
    "backtracks": (1, "No Python thread could run"),
}


def kill(site: Site, kind: str, dice: random.Random) -> None:
    process = dice.choice(site.processes[kind])
    if kind == "PostgreSQL":
        process.signal(signal.SIGQUIT)  # Its crash: no checkpoint, and recovery at the next start.
        process.wait()
    else:
        process.kill()
    process.start()


def kill_source_in_a_call(site: Site, order: int, call: Callable[[int, str], None]) -> None:
    with ThreadPoolExecutor(1) as caller:
        made = caller.submit(call, order, "bank_hang")
        wait_for(
            lambda: f"ran {order}\n" in site.ledger.read_text() or made.done(), what="the MCP server to get a call"
        )
        kill(site, "MCP server", random.Random(0))
        made.result()


def kill_at_each_moment(site: Site, order: int, call: Callable[[int, str], None]) -> None:
    """Kills whichever process has the call, after each of its steps, and between its end and the news of that."""
    with ThreadPoolExecutor(1) as caller:
        made = caller.submit(call, order, "doomed")
        for moment in "after step_1", "after step_2", "after step_3", "before a delivery":
            pid = wait_for(partial(_waiting_at, site.deployment.folder / moment), 90, what=f"a process {moment}")
            [process] = (each for each in site.deployment.processes if each.has_child(pid))
            process.kill()
            process.start()
        made.result()


def _waiting_at(note: Path) -> int:
    return int(note.read_text() or 0) if note.exists() else 0


def freeze_database(site: Site) -> None:
    """Keeps PostgreSQL suspended until each web process has refused a request and failed its probe.

    A request that gets one of the pool's connections waits for the database, so we send one more than there are.
    """
    count = DB_POOL_SIZE + 1
    clients = [site.deployment.client(site.logins[0][0], web=web) for web in site.deployment.processes[:2]]
    with ThreadPoolExecutor(len(clients) * count) as callers, site.deployment.postgres.frozen():
        requests = [[callers.submit(client.get, "/api/v1/agents") for _ in range(count)] for client in clients]
        for client, its_requests in zip(clients, requests, strict=True):
            for reply in client.get("/readyz"), next(as_completed(its_requests)).result():
                if reply.status_code != 503:
                    raise AssertionError(f"{reply.url} gave {reply.status_code} while the database was frozen.")


def misbehave(site: Site, tool: str, call: Callable[[str], None]) -> None:
    """Calls the tool until a process says that it can no longer work, and waits until all of them work again."""
    count, reason = MISBEHAVING[tool]
    said_before = site.deployment.logs.count(reason)
    with ThreadPoolExecutor(count) as callers:
        list(callers.map(call, [tool] * count))
    wait_for(lambda: site.deployment.logs.count(reason) > said_before, what=f"a process to say {reason!r}")
    for web in site.deployment.processes[:2]:
        wait_for(partial(_is_ready, web.url), what="a web process to be ready again")


def _is_ready(url: str) -> bool:
    try:
        return httpx2.get(f"{url}/readyz", timeout=PATIENCE, trust_env=False).is_success
    except httpx2.TransportError:
        return False
