"""The cast: `ada` owns the calls, `bob` is an outsider, `rita` reviews for `finance`. `support` is open to all."""

import threading

import pytest
from celery import current_app
from django.contrib.auth.models import Group
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections
from django.db.backends.utils import CursorWrapper
from oauth2_provider.models import Application

from exulu_platform.serving.threads import OnThreads
from tests.support.api import Api
from tests.support.serving import serving
from tests.support.waiting import wait_for
from tools_app import ExuluTool, asgi, exulu
from tools_app.calls.checking import rate_limit
from tools_app.calls.notifying import courier
from tools_app.calls.running import pool, turns, watchdog
from tools_app.chat import turns as chat_turns
from tools_app.definition.short_form import tool_from
from tools_app.models import Agent, AgentTool, ApplicationGrant, Conversation, Variable
from tools_app.sources import health


@pytest.fixture
def rows(db):
    """The database, with nothing left running afterwards."""
    yield
    if not chat_turns.is_idle():
        Conversation.objects.all().delete()
    parts = (chat_turns, pool, watchdog, courier)
    wait_for(lambda: all(part.is_idle() for part in parts), what="the test's calls to end")
    rate_limit._local().counts.clear()
    health._monitors().clear()
    turns._queues().clear()


@pytest.fixture
def ada(rows, django_user_model):
    return django_user_model.objects.create_user("ada", "ada@example.com", "ada's password")


@pytest.fixture
def bob(rows, django_user_model):
    return django_user_model.objects.create_user("bob", "bob@example.com", "bob's password")


@pytest.fixture
def finance(rows):
    return Group.objects.create(name="finance")


@pytest.fixture
def rita(finance, django_user_model):
    rita = django_user_model.objects.create_user("rita", "rita@example.com", "rita's password")
    rita.groups.add(finance)
    return rita


@pytest.fixture
def support(rows):
    return Agent.objects.create(id="support", name="Customer support", open_to_all=True)


@pytest.fixture
def register():
    """Registers an `ExuluTool`, or a function in the short form, for the length of the test."""
    before = set(exulu.tools)

    def register(tool, **options):
        if not isinstance(tool, ExuluTool):
            tool = tool_from(tool, **{"description": tool.__doc__ or "A tool.", "needs_approval": False, **options})
        return exulu.register(tool)

    yield register
    for tool_id in set(exulu.tools) - before:
        exulu.unregister(tool_id)


@pytest.fixture
def offer(register, support):
    """Registers a tool, which needs no approval unless told to, and switches it on for `support`."""

    def offer(tool=None, *, row=None, **options):
        if tool is None:
            return lambda tool: offer(tool, row=row, **options)
        tool = register(tool, **options)
        AgentTool.objects.create(agent=support, tool_id=tool.id, **{"enabled": True, **(row or {})})
        return tool

    return offer


@pytest.fixture
def variable(rows):
    def variable(name, value, *, secret=True):
        row = Variable(name=name, secret=secret)
        row.value = value
        row.save()
        return row

    return variable


@pytest.fixture
def api(transactional_db, ada):
    """Ada's REST client, with every scope that a person can have. `api.of(bob)` gives another's. Rows are committed,
    since its calls run on other threads.
    """
    return Api.of(ada)


@pytest.fixture
def jobs(monkeypatch):
    """Stands in for the broker alone: a list of the ids sent, whose `run()` does what a worker would."""
    task = current_app.tasks["tools_app.run_call"]

    class Jobs(list):
        def run(self):
            while self:
                task(self.pop(0))

    sent = Jobs()
    monkeypatch.setattr(task, "apply_async", lambda args, **options: sent.append(*args))
    return sent


@pytest.fixture
def site(live_server, settings):
    """The live server's address, which links for people then use."""
    settings.EXULU_PUBLIC_URL = live_server.url
    return live_server.url


@pytest.fixture
def statements(monkeypatch):
    """The SQL of every thread but the poller's, which serves all the waiting clients at once."""
    seen, execute = [], CursorWrapper._execute

    def record(cursor, sql, *arguments):
        if threading.current_thread().name != "exulu-poller":
            seen.append(sql)
        return execute(cursor, sql, *arguments)

    monkeypatch.setattr(CursorWrapper, "_execute", record)
    return seen


@pytest.fixture
def served(transactional_db, settings, monkeypatch):
    """The address of the project as `serve` runs it, with MCP on, but inside this process."""
    monkeypatch.setitem(connections.settings["default"], "CONN_MAX_AGE", 0)  # These threads end with the test.
    settings.EXULU_MCP = True
    django = OnThreads(WSGIHandler(), threads=16)
    with django.executor, serving(asgi.wrap(django)) as url:
        settings.EXULU_PUBLIC_URL = url
        yield url


@pytest.fixture
def shop(support):
    """A backend that may act for its own users, and approve for them, on `support`."""
    application = Application.objects.create(
        name="Shop", client_type="confidential", authorization_grant_type="client-credentials", client_secret="s" * 128
    )
    ApplicationGrant.objects.create(
        application=application, may_approve=True, may_delegate=True, consent_return_url="https://shop.example/back?a=1"
    )
    support.applications.add(application)
    return application
