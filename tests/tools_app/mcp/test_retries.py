"""A client that misses an outcome asks again, and gets the same call."""

import threading
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from tests.support.mcp_request import REVISIONS, McpRequest
from tests.support.waiting import wait_for
from tools_app.calls import states
from tools_app.calls.repeating import listeners, twins
from tools_app.models import Call


@pytest.fixture(params=REVISIONS)
def ask(served, api, request):
    return lambda tool, **options: McpRequest.call(served, api.token, request.param, tool, **options)


@pytest.fixture
def pay(offer):
    """The runs of the tool `pay`, and the event that lets them end."""
    runs, gate = [], threading.Event()
    offer(lambda: runs.append(1) or gate.wait(30), id="pay")
    yield runs, gate
    gate.set()


@pytest.fixture
def slow_checks(offer):
    """The tool `pay`, whose checks each wait until the test sets their event in `held`."""
    held, runs = [], []

    def needs_approval(inputs, ctx):
        held.append(go_on := threading.Event())
        go_on.wait()
        return False

    offer(lambda: runs.append(1) or "Paid.", id="pay", needs_approval=needs_approval)
    yield held, runs
    for each in held:
        each.set()


@pytest.fixture
def closed(monkeypatch):
    """Each listener that has been closed, as often as it was."""
    seen, close = [], listeners.Listener.close
    monkeypatch.setattr(listeners.Listener, "close", lambda self: (close(self), seen.append(self)))
    return seen


def nothing_is_owed():
    return not Call.objects.filter(undelivered=True).exists()


def listener():
    return Call.objects.get().listener


def test_a_retry_that_follows_a_broken_connection_at_once_gets_the_same_call(ask, pay):
    runs, gate = pay
    first = ask("pay")
    wait_for(lambda: runs)
    before = listener()

    first.drop()
    retry = ask("pay")
    wait_for(lambda: listener() not in ("", before))
    gate.set()

    assert (retry.call_id(), runs) == (str(Call.objects.get().pk), [1])
    wait_for(nothing_is_owed)


def test_a_retry_may_arrive_before_the_news_that_its_connection_broke(ask, pay, monkeypatch):
    monkeypatch.setattr(listeners, "GRACE_SECONDS", 30)
    (runs, gate), asked, wait = pay, [], listeners.Listener.wait_for_turn
    monkeypatch.setattr(listeners.Listener, "wait_for_turn", lambda *given: asked.append(1) or wait(*given))
    first = ask("pay")
    wait_for(lambda: runs)
    before = listener()

    retry = ask("pay")
    wait_for(lambda: len(asked) == 2)
    first.drop()
    wait_for(lambda: listener() not in ("", before))
    gate.set()

    assert (retry.call_id(), runs) == (str(Call.objects.get().pk), [1])


def test_an_outcome_that_nobody_was_there_for_is_given_later_and_only_once(ask, pay, closed):
    runs, gate = pay
    first = ask("pay")
    wait_for(lambda: runs)
    first.drop()
    wait_for(lambda: closed)
    gate.set()
    wait_for(lambda: Call.objects.get().is_final)

    assert "outcome of the earlier call" in ask("pay").reply()["result"]["content"][1]["text"]
    assert (len(ask("pay").reply()["result"]["content"]), runs) == (1, [1, 1])


@pytest.mark.parametrize("across_the_upgrade", [False, True])
def test_a_retry_may_write_a_whole_number_in_another_way(ask, api, offer, across_the_upgrade):
    @offer(needs_approval=True)
    def refund(amount: float): ...

    if across_the_upgrade:
        first = api.call(refund, {"amount": 3.0})["id"]  # REST has the fingerprint that MCP had in the last release.
        Call.objects.update(undelivered=True)
        import_module("tools_app.migrations.0014_listeners").write_whole_numbers_plainly(apps, None)
    else:
        first = ask("refund", inputs={"amount": 3.0}).call_id()

    assert {ask("refund", inputs={"amount": amount}).call_id() for amount in (3, 3.0)} == {first}


def test_two_equal_requests_whose_clients_stay_make_two_calls(ask, pay):
    runs, gate = pay

    both = ask("pay"), ask("pay")
    wait_for(lambda: len(runs) == 2)
    gate.set()

    assert len({each.call_id() for each in both}) == 2


def test_equal_requests_one_after_the_other_each_make_a_call_with_seven_statements(ask, pay, statements):
    runs, gate = pay
    gate.set()
    ask("pay").reply()
    wait_for(nothing_is_owed)

    statements.clear()
    made = {ask("pay").call_id() for _ in range(5)}
    wait_for(lambda: sum('SET "undelivered"' in each for each in statements) == 5)

    assert (len(made), len(runs), len(statements)) == (5, 6, 5 * 7)


def test_a_request_that_was_cancelled_on_an_open_connection_is_still_owed(served, api, pay):
    (runs, gate), revision = pay, "2025-11-25"
    first = McpRequest.call(served, api.token, revision, "pay", request_id=7)
    wait_for(lambda: runs)

    McpRequest(served, api.token, revision, {"method": "notifications/cancelled", "params": {"requestId": 7}}).reply()
    gate.set()
    ignored = first.call_id()

    assert (McpRequest.call(served, api.token, revision, "pay", request_id=8).call_id(), runs) == (ignored, [1])


@pytest.mark.parametrize("first_done", ["first", "second", "together"])
def test_a_client_that_leaves_during_the_checks_and_asks_again_causes_one_call(ask, slow_checks, closed, first_done):
    held, runs = slow_checks
    leaving = ask("pay")
    wait_for(lambda: held)
    leaving.drop()
    [left] = wait_for(lambda: closed[:1])

    retry = ask("pay")
    wait_for(lambda: len(held) == 2)
    held[first_done == "second"].set()
    wait_for(lambda: runs or closed.count(left) == 2 or first_done == "together")
    held[first_done != "second"].set()

    assert retry.reply()["result"]["content"][0]["text"] == "Paid."
    wait_for(lambda: closed.count(left) == 2, what="the first request's checks to end")
    wait_for(nothing_is_owed)
    assert (runs, Call.objects.count()) == ([1], 1)


def test_a_row_that_is_written_after_the_retry_was_answered_does_not_run(ask, pay, closed, monkeypatch):
    (runs, gate), writing, go_on, create = pay, threading.Event(), threading.Event(), states.create
    gate.set()

    def create_slowly_once(*given, **fields):
        if not writing.is_set():
            writing.set()
            go_on.wait(30)
        create(*given, **fields)

    monkeypatch.setattr(states, "create", create_slowly_once)
    leaving = ask("pay")
    wait_for(writing.is_set)
    leaving.drop()
    [left] = wait_for(lambda: closed[:1])
    ask("pay").reply()
    wait_for(nothing_is_owed)

    go_on.set()
    wait_for(lambda: closed.count(left) == 2)

    assert list(Call.objects.order_by("created_at").values_list("status", flat=True)) == ["cancelled", "succeeded"]
    assert (runs, nothing_is_owed()) == ([1], True)


def test_slow_checks_stall_only_their_own_calls(ask, offer, slow_checks):
    held, runs = slow_checks
    offer(lambda: "Fine.", id="other")

    slow = [ask("pay") for _ in range(12)]
    wait_for(lambda: len(held) == 12)

    assert ask("other").reply()["result"]["content"][0]["text"] == "Fine."
    for each in held:
        each.set()
    assert (len({each.call_id() for each in slow}), len(runs)) == (12, 12)


@pytest.mark.parametrize("clock", [timedelta(seconds=-1), timedelta(seconds=5)], ids=["late row", "clock ahead"])
def test_a_row_that_another_process_writes_during_our_checks_is_waited_for(ask, slow_checks, monkeypatch, clock):
    (held, runs), pauses, pause = slow_checks, [], twins._pause
    monkeypatch.setattr(listeners, "GRACE_SECONDS", 0)
    monkeypatch.setattr(twins, "_pause", lambda: pauses.append(pause()))
    first = ask("pay")
    wait_for(lambda: held)[0].set()
    first.reply()
    wait_for(nothing_is_owed)

    retry = ask("pay")
    wait_for(lambda: len(held) == 2)
    Call.objects.update(undelivered=True, twin_number=1, listener=":other", listener_seen_at=timezone.now() + clock)
    held[1].set()
    wait_for(lambda: len(pauses) > 1 or len(runs) > 1)
    Call.objects.update(listener="")  # That process has now heard that its client has left.

    assert (retry.call_id(), runs) == (str(Call.objects.get().pk), [1])
