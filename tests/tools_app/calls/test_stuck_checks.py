"""A validator or an approval function that never returns is noticed."""

import threading
from datetime import timedelta

import pytest

from tests.support.waiting import wait_for
from tools_app.calls import timing
from tools_app.calls.running import pool
from tools_app.calls.upkeep import health, sweep
from tools_app.runtime import threads


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr(timing, "slow_checks", timedelta)


def test_a_job_that_is_stuck_in_its_checks_fails_unrun_and_frees_the_worker(api, offer, jobs):
    checks, runs, go_on = [], [], threading.Event()

    def needs_approval(inputs, ctx):
        checks.append(1)
        return len(checks) > 1 and not go_on.wait()

    pay = offer(lambda: runs.append(1), id="pay", needs_approval=needs_approval, timeout=0.01)
    call = api.call(pay, background=True)
    worker = threads.start(jobs.run)
    try:
        wait_for(lambda: len(checks) == 2)
        wait_for(lambda: sweep.sweep() is not None and worker.done())
        assert pool.blocked_for(0)
    finally:
        go_on.set()

    wait_for(lambda: not pool.blocked_for(0))
    assert (api.read(call)["error"]["code"], runs) == ("timeout", [])


def test_a_process_whose_orders_are_stuck_in_their_checks_says_so(settings):
    settings.EXULU_POOL_SIZE = 2

    with pool.checking("ada"):
        assert health._diagnose(loop_blocked_for=0) is None
        with pool.checking("bob"):
            assert "2 threads are blocked in validators" in health._diagnose(loop_blocked_for=0)
