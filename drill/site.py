"""Two web processes behind nginx, two workers, PostgreSQL, Redis, and the services that they call, on loopback."""

import json
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
import redis
from celery import Celery

from drill import model
from tests.support.deployment import ALL_SCOPES, Deployment, standalone
from tests.support.environment import CHECKOUT, free_port
from tests.support.model import Model
from tests.support.process import Process
from tests.support.provider import Provider
from tests.support.receiver import SECRET, Receiver
from tests.support.servers import Nginx

USERS = 8
TOKEN_SECONDS = 2
POOL_SIZE = 24
DB_POOL_SIZE = 8
AMOUNT, LIMIT = 30, 100  # Of a call that is under the total, and of that total.
ORDERS_IN_A_TOTAL = 90

SET_UP = """
import json
from django.contrib.auth.models import Group, User
from django.test import Client
from tools_app.setup import manifest
from tools_app.people import tokens

tool = {{"enabled": True, "config": {{"key": "key"}}}}
tools = dict.fromkeys(["inline", "job", "gated", "oauth", "streaming", "by_mcp", "step_1", "step_2", "step_3"], tool)
tools["ruled"] = tool
tools["bank_*"] = {{"enabled": True, "approval": "never"}}
tools |= dict.fromkeys(["never_returns", "holds_a_connection", "backtracks", "stepped", "doomed"], {{"enabled": True}})
agents = {{"support": {{"open_to_all": True, "tools": tools}}}}
model = {{"provider": "openai-compatible", "name": "scripted", "base_url": {model!r}}}
chat_tools = dict.fromkeys(["chat_pay", "chat_gated", "chat_reviewed"], tool)
agents["talker"] = {{"open_to_all": True, "model": model, "tools": chat_tools}}
sources = {{"bank": {{"url": {bank!r}, "auth": {{"type": "key", "variable": "key"}}}}}}
variables = {{"key": {{"value": {secret!r}}}, "hook": {{"value": {hook_secret!r}}}}}
webhooks = {{"ops": {{"url": {hook!r}, "secret": "hook", "events": ["call.awaiting_approval", "call.finished"]}}}}
total = {{"of": "inputs.amount", "over": {limit}, "per": "month", "by": "int(inputs.order / {orders_in_a_total})"}}
rules = {{
    "capped": {{"tools": ["ruled"], "total": total, "then": "deny"}},
    "reviewed": {{"tools": ["ruled"], "then": "review", "reviewer_group": "finance", "approvals": 2}},
    "reviewed-in-chat": {{"tools": ["chat_reviewed"], "then": "review", "reviewer_group": "finance"}},
}}
sections = {{"variables": variables, "sources": sources, "agents": agents, "rules": rules, "webhooks": webhooks}}
manifest.apply(json.dumps(sections))
logins = []
for number in range({users} + 2):
    user, browser = User.objects.create_user(f"user_{{number}}"), Client()
    if number >= {users}:
        user.groups.add(Group.objects.get(name="finance"))
    browser.force_login(user)
    logins.append([tokens.issue(user, scopes={scopes}), browser.cookies["sessionid"].value])
print(json.dumps(logins))
"""


@dataclass
class Site:
    deployment: Any
    nginx: Any
    provider: Any
    receiver: Any
    model: Model
    secret: str
    client_secret: str
    logins: list[list[str]]  # Each user's token and session cookie. The last two are reviewers.
    processes: dict[str, list[Process]]
    broker: Celery
    broker_traffic: list[str] = field(default_factory=list)

    def note(self, line: str) -> None:
        with self.ledger.open("a") as ledger:
            ledger.write(f"{line}\n")

    def rows(self, query: str) -> list[Any]:
        with psycopg.connect(self.deployment.env["DATABASE_URL"]) as database:
            return database.execute(query).fetchall()

    @property
    def ledger(self) -> Path:
        return Path(self.deployment.folder, "ledger")

    def deliver_twice_more(self, job: str) -> None:
        """As a broker does after a lost acknowledgement."""
        with suppress(Exception):  # Redis may be down just now.
            for _ in range(2):
                self.broker.send_task("tools_app.run_call", (job,), retry=False)


@contextmanager
def running(*, claim_guard: bool) -> Iterator[Site]:
    with ExitStack() as stack:
        provider: Any = stack.enter_context(Provider())  # type: ignore[no-untyped-call]
        provider.reply = lambda tokens: tokens | {"expires_in": TOKEN_SECONDS}
        client_secret = secrets.token_hex(8)
        env = {
            "EXULU_WORKERS": "false",
            "EXULU_MCP": "true",
            "EXULU_HEARTBEAT_SECONDS": 1,
            "EXULU_POOL_SIZE": POOL_SIZE,
            "EXULU_DB_POOL_SIZE": DB_POOL_SIZE,
            "DRILL_PROVIDER": json.dumps(provider.options | {"client_secret": client_secret}),
            "DRILL_WITHOUT_CLAIM_GUARD": "" if claim_guard else "yes",
        }
        deployment: Deployment = stack.enter_context(
            standalone(Path(__file__).with_name("tools.py"), env, production=True)
        )
        port = free_port()
        deployment.env["EXULU_PUBLIC_URL"] = f"http://127.0.0.1:{port}"
        secret = f"{secrets.token_hex(8)}/+ {secrets.token_hex(8)}"
        bank, bank_url = stack.enter_context(_source(deployment.folder))
        receiver: Any = stack.enter_context(Receiver())  # type: ignore[no-untyped-call]
        scripted = stack.enter_context(Model(otherwise=model.reply))
        set_up = SET_UP.format(
            secret=secret,
            users=USERS,
            scopes=ALL_SCOPES,
            bank=bank_url,
            model=scripted.url,
            hook=receiver.url,
            hook_secret=SECRET,
            limit=LIMIT,
            orders_in_a_total=ORDERS_IN_A_TOTAL,
        )
        logins = json.loads(deployment.python(set_up))
        webs = [deployment.serve(wait=False) for _ in range(2)]
        workers = [deployment.worker(wait=False) for _ in range(2)]
        for process in *webs, *workers:
            process.wait_until_ready()
        nginx = stack.enter_context(Nginx(*(web.url for web in webs), port=port))
        assert deployment.postgres
        assert deployment.redis
        processes: dict[str, list[Process]] = {
            "web": list(webs),
            "worker": list(workers),
            "Redis": [deployment.redis],
            "PostgreSQL": [deployment.postgres],
            "MCP server": [bank],
        }
        broker = stack.enter_context(Celery(broker=deployment.redis.url, set_as_current=False))
        broker.conf.broker_transport_options = {"max_retries": 0}
        site = Site(deployment, nginx, provider, receiver, scripted, secret, client_secret, logins, processes, broker)
        stack.enter_context(_overhearing(deployment.redis.url, site.broker_traffic))
        yield site


@contextmanager
def _source(folder: Path) -> Iterator[tuple[Process, str]]:
    command = [sys.executable, "-m", "drill.source", port := free_port(), folder / "ledger"]
    process: Process = Process(command, folder / "source.log", lambda: "ready" in process.latest_log, cwd=CHECKOUT)
    try:
        process.start()
        yield process, f"http://127.0.0.1:{port}/mcp"
    finally:
        process.kill()


@contextmanager
def _overhearing(url: str, commands: list[str]) -> Iterator[None]:
    """Every command that Redis gets, but for the moments just after a restart."""
    over = threading.Event()

    def listen() -> None:
        while not over.is_set():
            with suppress(redis.RedisError), redis.Redis.from_url(url) as client:
                monitor: Any = client.monitor()
                with monitor:
                    while not over.is_set():
                        commands.append(monitor.next_command()["command"])
            time.sleep(0.01)

    threading.Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        over.set()
