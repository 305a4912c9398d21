"""The platform as a user runs it: real `serve` and `worker` processes on a database of their own."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import httpx2
import psutil

from tests.support import seeding
from tests.support.environment import CHECKOUT, clean_environment, free_port
from tests.support.process import Parent, Process
from tests.support.servers import Postgres, Redis
from tests.support.waiting import PATIENCE, wait_for

EXULU = [sys.executable, str(CHECKOUT / "manage.py")]
ALL_SCOPES = ("tools:read", "tools:call", "tools:approve")
FINAL = {"succeeded", "failed", "denied", "cancelled", "expired"}


class Web(Parent):
    """One `exulu serve`."""

    def __init__(self, arguments: Iterable[str], log_file: Path, **options: Any) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__([*EXULU, "serve", "--port", self.port, *arguments], log_file, self._started, **options)

    def server(self) -> psutil.Process:
        """The web process, which answers requests and runs their tools."""
        return self.child("serve")

    def worker(self) -> psutil.Process:
        return self.child("worker")

    def _started(self) -> bool:
        return "Application startup complete" in self.latest_log


class Deployment:
    """Get one from the `deploy` fixture. `folder` is the current folder of all its processes."""

    def __init__(
        self, folder: Path, env: Mapping[str, object], postgres: Postgres | None = None, redis: Redis | None = None
    ) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.env = dict(env)
        self.postgres = postgres
        self.redis = redis
        self.web: Web | None = None
        self.processes: list[Process] = []
        self._clients: list[httpx2.Client] = []

    @property
    def url(self) -> str:
        return self.web.url

    @property
    def logs(self) -> str:
        return "\n".join(f"--- {process.log_file.name}\n{process.log}" for process in self.processes)

    def serve(self, *arguments: str, env: Mapping[str, object] | None = None, wait: bool = True) -> Web:
        """Starts a `serve` on a port of its own. The first is `self.web`."""
        web = Web(arguments, self._log_file("serve"), **self._options(env))
        self.web = self.web or web
        self.processes.append(web)
        web.start(wait=wait)
        return web

    def worker(self, *arguments: str, env: Mapping[str, object] | None = None, wait: bool = True) -> Parent:
        command = [*EXULU, "worker", *arguments]
        worker = Parent(command, self._log_file("worker"), lambda: " ready." in worker.latest_log, **self._options(env))
        self.processes.append(worker)
        worker.start(wait=wait)
        return worker

    def manage(
        self, *arguments: object, env: Mapping[str, object] | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        command = [*EXULU, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **self._options(env))
        assert not check or done.returncode == 0, f"{arguments} failed:\n{done.stdout}{done.stderr}"
        return done

    def python(self, code: str) -> str:
        """Runs `code` with Django set up, and gives what it printed."""
        if EXULU[-1] != str(CHECKOUT / "manage.py"):  # A release's data is recorded by that release's own code.
            return self.manage("shell", "--no-imports", "--command", code).stdout.strip()
        return seeding.run(code, **self._options(None))

    def apply(self, manifest: str) -> None:
        file = self.folder / "manifest.yaml"
        file.write_text(manifest)
        self.manage("apply", file)

    def token(self, username: str = "ada", scopes: Iterable[str] = ALL_SCOPES, *, password: str | None = None) -> str:
        """A token for `username`, who is made if need be."""
        return self.python(
            "from django.contrib.auth.models import User\n"
            "from django.core.management import call_command\n"
            f"name, password = {username!r}, {password!r}\n"
            "User.objects.filter(username=name).exists() or User.objects.create_user(name, password=password)\n"
            f"call_command('issue_token', name, scope={json.dumps(list(scopes))}, days=1)"
        )

    def offer_all(self, agent: str = "support") -> str:
        """Switches every tool on for an agent that is open to all, and gives a token of `ada`'s."""
        return self.python(
            "from django.contrib.auth.models import User\n"
            "from tools_app import exulu, models\n"
            "from tools_app.people import tokens\n"
            f"agent = models.Agent.objects.create(id={agent!r}, name={agent!r}, open_to_all=True)\n"
            "[models.AgentTool.objects.create(agent=agent, tool_id=tool, enabled=True) for tool in exulu.tools]\n"
            f"print(tokens.issue(User.objects.create_user('ada'), scopes={list(ALL_SCOPES)}, days=1))"
        )

    def client(self, token: str | None = None, *, web: Web | None = None) -> httpx2.Client:
        client = httpx2.Client(
            base_url=(web or self.web).url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),  # so it outlives a restart
            timeout=PATIENCE,
            trust_env=False,
        )
        self._clients.append(client)
        return client

    def close(self) -> None:
        for client in self._clients:
            client.close()
        for process in self.processes:
            process.kill(children=True)

    def _log_file(self, name: str) -> Path:
        return self.folder / f"{name}-{len(self.processes)}.log"

    def _options(self, env: Mapping[str, object] | None) -> dict[str, Any]:
        ours = {name: str(value) for name, value in {**self.env, **(env or {})}.items()}
        return {"cwd": self.folder, "env": {**clean_environment(), "PYTHONUNBUFFERED": "1", **ours}}


@contextmanager
def standalone(
    tools: Path, env: Mapping[str, object], *, production: bool, durable: bool = False
) -> Iterator[Deployment]:
    """A migrated deployment of the tool module `tools` that shares nothing, so it can outlive one test.

    `production` gives it a PostgreSQL and a Redis of its own.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="exulu-deployment-")))
        (folder / "deployed_tools.py").write_text(tools.read_text())
        ours, postgres, redis = {"EXULU_TOOL_MODULES": "deployed_tools"}, None, None
        if production:
            postgres, redis = stack.enter_context(Postgres(durable=durable)), stack.enter_context(Redis())
            ours |= {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.url}
        deployment = stack.enter_context(closing(Deployment(folder, {**ours, **env}, postgres, redis)))
        deployment.manage("migrate")
        yield deployment


def wait_until_final(client: httpx2.Client, call_id: str) -> dict[str, Any]:
    def final_call() -> dict[str, Any] | None:
        call = client.get(f"/api/v1/calls/{call_id}", params={"wait": 5}).json()
        return call if call.get("status") in FINAL else None

    return wait_for(final_call, what=f"call {call_id} to end")
