"""The servers that a scenario measures."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from benchmarks import client
from tests.support.deployment import Deployment, Web, standalone


@dataclass(frozen=True)
class Usage:
    threads: int
    connections: int
    megabytes: float


@dataclass(frozen=True)
class Stage:
    deployment: Deployment
    web: Web
    token: str

    def connect(self) -> AbstractAsyncContextManager[client.Connection]:
        return client.connect(self.web.port, self.token)

    def usage(self) -> Usage:
        """The web process's threads and resident memory, and every connection to the deployment's database."""
        process = self.web.server()
        others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        with psycopg.connect(str(self.deployment.env["DATABASE_URL"])) as database:
            connections = database.execute(f"{others} AND backend_type = 'client backend'").rowcount
        return Usage(process.num_threads(), connections, process.memory_info().rss / 1e6)


def production(**settings: object) -> AbstractContextManager[Stage]:
    """One web process on PostgreSQL and Redis, with `tools.py` switched on, no worker and no rate limit in the way."""
    return _staged(settings, production=True)


def embedded(**settings: object) -> AbstractContextManager[Stage]:
    """The same on SQLite."""
    return _staged(settings, production=False)


@contextmanager
def _staged(settings: dict[str, object], *, production: bool) -> Iterator[Stage]:
    env = {"EXULU_WORKERS": "false", "EXULU_RATE_LIMIT": 10**9, **settings}
    with standalone(Path(__file__).with_name("tools.py"), env, production=production, durable=True) as deployment:
        token = deployment.offer_all()
        yield Stage(deployment, deployment.serve(), token)
