"""A process that can no longer work says so, and is replaced."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.unruly import Unruly
from tests.support.environment import DATABASE
from tests.support.process import has_ended
from tests.support.waiting import wait_for

QUICK = {"EXULU_HEARTBEAT_SECONDS": 1, "EXULU_POOL_SIZE": 2, "EXULU_SHUTDOWN_SECONDS": 60}
BLOCKED = "2 threads are blocked in tools whose calls have ended."
FROZEN = "No Python thread could run"
WEB_STARTED, WORKER_STARTED = "Application startup complete", " ready."


def wait_for_log(process, text, times=1):
    wait_for(lambda: process.log.count(text) >= times, what=f"{text!r} to be logged {times} times")


def block_threads(site, **body):
    for _ in range(2):
        assert site.outcome(site.submit("never_returns", **body)) == "timeout"


def test_a_web_process_with_blocked_threads_says_so_finishes_its_calls_and_is_replaced(deploy):
    site = Unruly(deploy, **QUICK, EXULU_WORKERS="true")
    inline, job = site.ledger(), site.ledger()
    calls = [site.submit("work", inline), site.submit("work", job, background=True)]
    job.wait_for("started")
    stuck, worker = site.web.server(), site.web.worker()

    block_threads(site)

    wait_for(lambda: site.readiness() == (503, BLOCKED))
    wait_for_log(site.web, WEB_STARTED, 2)
    inline.open()
    job.open()
    assert [site.outcome(call) for call in (*calls, site.submit("work"))] == ["succeeded"] * 3
    assert site.readiness() == (200, "ok")
    assert BLOCKED in site.web.log
    assert BLOCKED in site.front_page()
    wait_for(lambda: has_ended(stuck))
    assert site.web.worker() == worker
    assert site.web.stop() == 0
    assert has_ended(worker)


def test_a_blocked_loop_blocked_request_threads_and_held_connections_each_have_the_process_replaced(deploy):
    limits = {"EXULU_WEB_THREADS": 1, "EXULU_DB_POOL_SIZE": 2, "EXULU_SHUTDOWN_SECONDS": 0.1}
    site = Unruly(deploy, EXULU_HEARTBEAT_SECONDS=0.5, **limits)
    causes = [("blocks_the_loop", 1, "blocked the event loop"), ("slowly_checked", 4, "Request threads are blocked")]
    if DATABASE == "postgresql":
        causes.append(("holds_a_connection", 2, "hold all 2 of the tools' database connections"))

    for starts, (tool, count, reason) in enumerate(causes, 2):
        with ThreadPoolExecutor(count) as callers:
            for _ in range(count):
                callers.submit(site.execute, tool, site.ledger())
            wait_for_log(site.web, reason)
        wait_for_log(site.web, WEB_STARTED, starts)
        assert site.outcome(site.submit("work")) == "succeeded"


def test_a_web_process_and_its_worker_come_back_from_a_regular_expression_under_reload(deploy):
    site = Unruly(deploy, "--reload", **QUICK, EXULU_WORKERS="true")
    site.web.wait_until_ready()
    ledgers = [site.ledger(), site.ledger()]
    calls = [site.submit("backtracks", ledgers[0]), site.submit("backtracks", ledgers[1], background=True)]

    for ledger in ledgers:
        ledger.wait_for("started")
        ledger.open()

    wait_for_log(site.web, FROZEN, 2)
    assert [site.outcome(call) for call in calls] == ["interrupted"] * 2
    assert [site.outcome(site.submit("work", background=where)) for where in (False, True)] == ["succeeded"] * 2
    assert [ledger.runs for ledger in ledgers] == [1, 1]
    assert site.web.log.count(" in backtracks") == 2
    assert site.front_page().count(FROZEN) == 2
    family = site.web.children()
    site.web.signal(signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, family)))


def test_a_standalone_worker_outlasts_a_suspension_but_is_replaced_when_its_threads_are_blocked(deploy):
    site = Unruly(deploy, **{**QUICK, "EXULU_HEARTBEAT_SECONDS": 0.5})
    worker, ledger = site.deployment.worker(), site.ledger()
    job = site.submit("work", ledger, background=True)
    ledger.wait_for("started")

    with site.web.frozen(), worker.frozen():
        a_freeze_would_have_been_ended = time.monotonic() + 12
        wait_for(lambda: time.monotonic() > a_freeze_would_have_been_ended)
    block_threads(site, background=True)

    wait_for_log(worker, "Warm shutdown")
    ledger.open()
    wait_for_log(worker, WORKER_STARTED, 2)
    assert [site.outcome(call) for call in (job, site.submit("work", background=True))] == ["succeeded"] * 2
    assert BLOCKED in worker.log
    assert FROZEN not in site.deployment.logs
    assert worker.stop() == 0


def test_several_processes_share_a_port_are_replaced_and_stop_together(deploy):
    site = Unruly(deploy, "--processes", "2", **QUICK)
    wait_for_log(site.web, WEB_STARTED, 2)
    first, second = site.web.children()

    def process_that_serves():
        ledger = site.ledger().open()
        site.execute("work", ledger).raise_for_status()
        return ledger.wait_for("started")

    first.kill()
    assert process_that_serves() == second.pid
    wait_for_log(site.web, WEB_STARTED, 3)
    second.suspend()
    third = psutil.Process(process_that_serves())
    assert set(site.web.children()) == {second, third}

    wait_for_log(site.web, FROZEN)  # Unlike a suspended machine, it has stopped answering a parent that runs.
    wait_for_log(site.web, WEB_STARTED, 4)
    assert has_ended(second)
    [fourth] = set(site.web.children()) - {third}
    assert site.web.log.count("Admin: ") == 1

    ledger = site.ledger()
    call = site.submit("work", ledger)
    site.web.signal(signal.SIGTERM)
    wait_for(lambda: has_ended(third) or has_ended(fourth))
    ledger.open()
    assert site.web.wait() == 0
    assert has_ended(third)
    assert has_ended(fourth)
    status = f"from tools_app.models import Call; print(Call.objects.get(pk={call!r}).status)"
    assert site.deployment.python(status) == "succeeded"


@pytest.mark.database("sqlite")
@pytest.mark.parametrize("interrupts", [1, 2])
def test_a_frozen_child_does_not_hold_up_a_stop(deploy, interrupts):
    site = Unruly(deploy, EXULU_SHUTDOWN_SECONDS={1: 0.1, 2: 600}[interrupts], EXULU_HEARTBEAT_SECONDS=600)
    server, ledger = site.web.server(), site.ledger()
    site.submit("backtracks", ledger)
    ledger.wait_for("started")
    before = server.cpu_times().user
    ledger.open()
    wait_for(lambda: server.cpu_times().user > before + 0.5, what="the regular expression to be running")

    site.web.signal(signal.SIGINT)
    if interrupts == 2:
        wait_for(lambda: not psutil.Process(site.web.pid).net_connections(), what="the parent to close the port")
        site.web.signal(signal.SIGINT)

    assert site.web.wait() == 0
    assert has_ended(server)
    assert (" in backtracks" in site.web.log) == (interrupts == 1)
