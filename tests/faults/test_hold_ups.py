"""A server that is frozen or full, and requests that are slow."""

import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.faults.unruly import Unruly
from tests.support.environment import DATABASE
from tests.support.waiting import wait_for

READY = (200, "ok")


@pytest.mark.database("postgresql")
def test_frozen_or_read_only_servers_give_503_and_a_tools_query_outlasts_the_freeze(deploy):
    site = Unruly(deploy, own_postgres=True, EXULU_DB_POOL_SIZE=2)
    deployment = site.deployment
    url = deployment.env["DATABASE_URL"]

    with deployment.redis.frozen():
        assert [site.execute("work").json()["status"] for _ in range(3)] == ["succeeded"] * 3
        assert site.readiness() == READY

    with psycopg.connect(url, autocommit=True) as rival, ThreadPoolExecutor(5) as threads:
        rival.execute("SELECT pg_advisory_lock(7)")
        query = site.submit("long_query")
        wait_for(lambda: rival.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        with deployment.postgres.frozen():
            calls = [threads.submit(site.execute, "work") for _ in range(5)]
            assert site.readiness()[0] == 503
            wait_for(lambda: sum(call.done() for call in calls) >= 3, what="all but the pool's two to be answered")
            assert {call.result().status_code for call in calls if call.done()} == {503}
            assert site.execute("work").status_code == 503
            assert site.client.get("/healthz").status_code == 200
        wait_for(lambda: site.readiness() == READY)
        assert {call.result().status_code for call in calls} <= {200, 503}
        assert site.execute("work").json()["status"] == "succeeded"

        rival.execute("SELECT pg_advisory_unlock(7)")
        assert site.outcome(query) == "succeeded"

        rival.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        rival.execute("SELECT pg_reload_conf()")
        wait_for(lambda: site.readiness() == (503, "The database is read-only."))
        assert site.execute("work").status_code == 503


@pytest.mark.skipif(DATABASE != "sqlite" or sys.platform != "linux", reason="it limits the size of SQLite's files")
def test_a_full_disk_gives_503_until_there_is_room(deploy):
    site = Unruly(deploy)
    process = site.web.server()
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    assert site.execute("work").status_code == 200

    process.rlimit(resource.RLIMIT_FSIZE, ((site.deployment.data / "exulu.sqlite3-wal").stat().st_size, usual[1]))

    assert site.execute("work").status_code == 503
    assert site.readiness() == (503, "The database can't be written to. Its disk may be full.")
    process.rlimit(resource.RLIMIT_FSIZE, usual)
    assert site.readiness() == READY
    assert site.execute("work").json()["status"] == "succeeded"


def test_one_users_slow_requests_stall_neither_others_nor_the_probes(deploy):
    site = Unruly(deploy, EXULU_WEB_THREADS=2, EXULU_DB_POOL_SIZE=4)
    bob, ledger = site.deployment.client(site.deployment.token("bob")), site.ledger()

    with ThreadPoolExecutor(40) as threads:
        slow = [threads.submit(site.execute, "slowly_checked", ledger) for _ in range(40)]
        try:
            wait_for(lambda: ledger.runs == 8, what="Ada to hold her whole share of the threads")
            assert site.execute("work", client=bob).json()["status"] == "succeeded"
            assert site.readiness() == READY
            assert ledger.runs == 8
        finally:
            ledger.open()

    assert {reply.result().json()["status"] for reply in slow} == {"succeeded"}


@pytest.mark.database("postgresql")
def test_connections_to_a_server_that_has_become_read_only_are_closed(deploy):
    site = Unruly(deploy, own_postgres=True)
    url = site.deployment.env["DATABASE_URL"]
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"

    with psycopg.connect(url, autocommit=True) as operator:
        # A database's setting reaches only new connections, and they keep it, as they would keep to a demoted server.
        setting = f"ALTER DATABASE {operator.info.dbname} SET default_transaction_read_only ="
        operator.execute(f"{setting} on")
        operator.execute(f"SELECT pg_terminate_backend(pid) {others}")
        wait_for(lambda: site.readiness() == (503, "The database is read-only."))
        assert [site.execute("work").status_code for _ in range(3)] == [503] * 3
        operator.execute(f"{setting} off")

    wait_for(lambda: all(site.execute("work").status_code == 200 for _ in range(10)), what="calls to work again")


@pytest.mark.skipif(DATABASE != "sqlite", reason="only SQLite has one writer at a time")
def test_a_long_transaction_only_holds_up_the_calls_beside_it(deploy):
    site = Unruly(deploy, EXULU_HEARTBEAT_SECONDS=0.25)
    site.deployment.serve()  # Its sweeper competes for the lock too.
    ledgers = [site.ledger() for _ in range(8)]
    calls = [site.submit("work", ledger) for ledger in ledgers]

    for _ in range(3):
        assert site.execute("long_transaction").json()["status"] == "succeeded"
    for ledger in ledgers:
        ledger.open()

    assert [site.outcome(call) for call in calls] == ["succeeded"] * 8
