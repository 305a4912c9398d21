"""Tools and the platform don't take each other's database connections."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import DEFAULT_DB_ALIAS, OperationalError, connection, connections
from django.db.backends.postgresql.base import DatabaseWrapper as Stock

from tests.support.waiting import wait_for
from tools_app import ToolContext
from tools_app.models import Agent, Call

pytestmark = pytest.mark.database("postgresql")
POOL = 8


@pytest.fixture
def gate():
    yield (gate := threading.Event())
    gate.set()


@pytest.mark.parametrize("touch", ["model", "enqueue", "execute", "yield", "thread"])
def test_waiting_tools_hold_no_connection_that_they_have_finished_with(api, offer, jobs, gate, touch):
    waiting, count = [], offer(lambda: Agent.objects.count(), id="count")

    @offer
    def patient(ctx: ToolContext):
        match touch:
            case "model":
                assert ctx.model is None
            case "enqueue":
                ctx.enqueue(count)
            case "execute":
                count.execute(agent="support")
            case "yield":
                yield Agent.objects.count()
            case "thread":
                (thread := threading.Thread(target=Agent.objects.count)).start()
                thread.join()
        waiting.append(connection.connection)
        gate.wait()

    for _ in range(POOL + 1):
        api.call(patient, wait=0)

    wait_for(lambda: len(waiting) == POOL + 1)
    assert (waiting, api.call(count)["result"]) == ([None] * (POOL + 1), "1")
    gate.set()


def backend_pid():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


def sessions_among(pids):
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_stat_activity WHERE pid = ANY(%s)", [pids])
        return cursor.rowcount


@pytest.mark.parametrize("has_context", [False, True])
def test_a_tools_threads_use_up_neither_pool_and_their_connections_end_with_them(api, offer, gate, has_context):
    pids = []

    def hold():
        pids.append(backend_pid())
        gate.wait()

    @offer
    def spread():
        for _ in range(POOL + 1):
            context = contextvars.copy_context() if has_context else contextvars.Context()
            threading.Thread(target=context.run, args=[hold]).start()

    api.call(spread)
    wait_for(lambda: len(pids) == POOL + 1)
    assert api.call(offer(lambda: Agent.objects.count(), id="count"))["result"] == "1"

    gate.set()
    wait_for(lambda: sessions_among(pids) == 0)


def test_a_long_lived_thread_of_a_tools_gets_over_a_lost_connection(transactional_db):
    with ThreadPoolExecutor(1) as executor:
        lost = executor.submit(backend_pid).result()
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [lost])

        assert isinstance(executor.submit(backend_pid).exception(), OperationalError)
        assert executor.submit(backend_pid).result() != lost


def test_tools_that_block_with_a_connection_time_out_and_other_calls_go_on(api, offer, gate):
    holding = []

    @offer(timeout=2)
    def hog():
        holding.append(Agent.objects.count())
        gate.wait()

    calls = [api.call(hog, wait=0) for _ in range(POOL)]
    wait_for(lambda: len(holding) == POOL)

    assert [api.read(call, wait=60)["error"]["code"] for call in calls] == ["timeout"] * POOL
    assert api.call(offer(lambda: "fine", id="other"))["result"] == "fine"


@pytest.fixture(params=["ours", "stock"])
def backend(request, transactional_db, support):
    """Gives this thread a connection of our pooled backend or of Django's own, and three agents to loop over."""
    Agent.objects.bulk_create(Agent(id=name, name=name) for name in ("a", "b"))
    ours = connections[DEFAULT_DB_ALIAS]
    if request.param == "stock":
        connections[DEFAULT_DB_ALIAS] = Stock({**ours.settings_dict, "OPTIONS": {}}, DEFAULT_DB_ALIAS)
    yield
    connection.close()
    connections[DEFAULT_DB_ALIAS] = ours


@pytest.mark.parametrize("how", ["enqueue", "execute", "stream"])
def test_a_loop_over_a_cursor_can_make_calls(backend, register, jobs, how):
    tool = register(lambda: (yield), id="work")

    for _ in Agent.objects.iterator(chunk_size=1):
        made = getattr(tool, how)(agent="support")
        assert how != "stream" or list(made)

    assert Call.objects.count() == 3


def test_a_tool_keeps_its_cursor_and_its_lock_across_a_yield(backend, register):
    def names():
        for agent in Agent.objects.iterator(chunk_size=1):
            yield agent.pk
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(7), pg_backend_pid()")
            holder = cursor.fetchone()[1]
        yield "locked"
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(7), pg_backend_pid()")
            yield cursor.fetchone() == (True, holder)

    results = [each.result for each in register(names).stream(agent="support")]

    assert results == ["a", "b", "support", "locked", "true"]
