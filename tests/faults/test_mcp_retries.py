"""An MCP client's retry may reach another process than its first request did."""

import signal

import pytest

from tests.support.mcp_request import REVISIONS, McpRequest
from tests.support.waiting import wait_for


@pytest.fixture(params=REVISIONS)
def ask(cluster, request):
    def ask(web, tool, ledger):
        return McpRequest.call(cluster.webs[web].url, cluster.token, request.param, tool, {"name": ledger.name})

    return ask


def test_retries_at_another_process_run_nothing_twice(cluster, ask):
    ledgers = [cluster.ledger() for _ in range(10)]
    retries = []
    for number, ledger in enumerate(ledgers):
        first = ask(0, "work", ledger)
        if number % 2:  # The others leave while their call is being made.
            ledger.wait_for("started")
        first.drop()
        retries.append(ask(1, "work", ledger))

    for ledger in ledgers:
        ledger.wait_for("started")
        ledger.open()

    assert [cluster.outcome(each.call_id()) for each in retries] == ["succeeded"] * 10
    assert [ledger.runs for ledger in ledgers] == [1] * 10


def test_a_retry_after_a_kill_gets_the_interrupted_call(cluster, ask):
    ledger = cluster.ledger()
    first = ask(0, "work", ledger)

    cluster.runner_of(ledger).kill()
    first.drop()
    retry = ask(1, "work", ledger)

    assert (cluster.outcome(retry.call_id()), ledger.runs) == ("interrupted", 1)


def test_equal_requests_at_two_processes_make_two_calls_if_both_clients_stay(cluster, ask):
    ledger = cluster.ledger()

    both = ask(0, "work", ledger), ask(1, "work", ledger)
    wait_for(lambda: ledger.runs == 2)
    ledger.open()

    assert len({each.call_id() for each in both}) == 2


def test_a_request_that_follows_an_outcome_makes_a_new_call_at_any_process(cluster, ask):
    ledger = cluster.ledger().open()

    made = {ask(number % 2, "work", ledger).call_id() for number in range(10)}

    assert (len(made), ledger.runs) == (10, 10)


def test_a_request_that_a_stalled_process_reads_after_its_retry_was_answered_makes_no_call(cluster, ask):
    ledger = cluster.ledger().open()

    cluster.webs[0].signal(signal.SIGSTOP)
    try:
        ask(0, "work", ledger).drop()
        ask(1, "work", ledger).reply()
    finally:
        cluster.webs[0].signal(signal.SIGCONT)
    ask(0, "work", cluster.ledger().open()).reply()  # By its end, the process has read the earlier request too.

    assert ledger.runs == 1
