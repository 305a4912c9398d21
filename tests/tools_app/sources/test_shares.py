"""No source and no user takes all of a process's memory, sockets or programs."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psutil
import pytest
from django.core.management import call_command
from django.utils import timezone

from tests.support.waiting import PATIENCE, wait_for
from tests.tools_app.sources.conftest import error_of
from tests.tools_app.sources.test_state import STAGES
from tools_app.definition.file import Spool
from tools_app.models import AgentTool, SourceSession, SourceState
from tools_app.runtime import http
from tools_app.sources import bodies, health
from tools_app.sources.mcp import pool


@pytest.fixture
def stateful(server, connect):
    server.stateful = True
    server.add("look")
    server.add("save")
    connect(server.address)
    wait_for(lambda: not server.sessions)  # The one that listed the tools is ended too.
    return server


def sweep_two_days_later():
    SourceSession.objects.update(used_at=timezone.now() - timedelta(days=2))
    SourceState.objects.update(next_sync_at=timezone.now())
    call_command("sweep", stdout=io.StringIO())


def test_idle_conversations_hold_no_sockets(stateful, api):
    for number in range(12):
        api.call("notes_look", conversation=str(number))

    ours = [
        each for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == stateful.server_port
    ]
    assert len(stateful.sessions) == 12
    assert len(ours) <= 2


def test_an_old_session_is_ended_at_the_server_and_its_conversation_is_told(stateful, api):
    api.call("notes_look")

    sweep_two_days_later()

    wait_for(lambda: not stateful.sessions)
    assert SourceSession.objects.get().ciphertext == ""
    assert (error_of(api.call("notes_look")), len(stateful.calls)) == ("state_lost", 1)
    assert api.call("notes_look")["result"] == "done"


def test_an_old_session_stays_while_a_call_waits_for_it(stateful, api):
    AgentTool.objects.filter(tool_id="notes_save").update(approval="user")
    api.call("notes_look")
    waiting = api.call("notes_save")

    sweep_two_days_later()

    assert api.decide("approve", waiting).json()["status"] == "succeeded"


def test_one_users_conversations_push_out_nobody_elses_program(programs, connect, api, bob, monkeypatch):
    monkeypatch.setattr(pool, "MAX_PROGRAMS", 4)
    programs(stages=STAGES)
    connect(server="stages")
    api.of(bob).call("notes_use_staging")

    pids = [int(api.call("notes_pid", conversation=str(number))["result"]) for number in range(5)]

    assert sum(map(psutil.pid_exists, pids)) == 2
    assert api.of(bob).call("notes_wipe")["result"] == "staging"


def test_room_for_a_program_is_taken_from_whoever_has_the_most(
    programs, connect, api, bob, django_user_model, monkeypatch
):
    monkeypatch.setattr(pool, "MAX_CHANNELS", 3)
    programs(stages=STAGES)
    connect(server="stages")
    api.of(bob).call("notes_use_staging")
    for conversation in "one", "two":
        api.call("notes_pid", conversation=conversation)

    assert api.of(django_user_model.objects.create_user("cy")).call("notes_pid")["status"] == "succeeded"
    assert api.of(bob).call("notes_wipe")["result"] == "staging"
    assert error_of(api.call("notes_pid", conversation="one")) == "state_lost"


def test_our_own_lack_of_room_is_not_the_sources_failure(programs, connect, api, monkeypatch):
    programs(stages=STAGES)
    connect(server="stages")
    monkeypatch.setattr(pool, "MAX_CHANNELS", 1)
    monkeypatch.setattr(pool, "WAIT_FOR_ROOM_SECONDS", 0)
    monkeypatch.setattr(pool, "_most_dispensable", lambda entries: None)  # As if each had a call under way.
    api.call("notes_pid")

    refused = [api.call("notes_pid", conversation=str(number)) for number in range(health.PAUSED_AFTER + 1)]

    assert {error_of(call) for call in refused} == {"source_unavailable"}
    assert SourceState.objects.get().health == "working"


def test_large_replies_take_turns_in_memory_and_small_ones_pass():
    large, small = Spool.of(b"x" * (bodies.LARGE_BYTES + 1)), Spool.of(b"x")
    first, second, third = map(bodies.Memory, "abc")

    def fits(memory, spool):
        try:
            return len(memory.load(spool, http.Exchange(seconds=0.05))) == spool.size
        except http.TimedOut:
            return False
        finally:
            memory.release()

    first.load(large, http.Exchange(seconds=PATIENCE))
    assert not fits(bodies.Memory("a"), large)
    second.load(large, http.Exchange(seconds=PATIENCE))
    assert (fits(third, large), fits(third, small)) == (False, True)
    first.release()
    assert fits(third, large)
    second.release()


def test_a_large_reply_that_trickles_in_holds_up_no_other(server, connect, api):
    large, has_begun = "x" * 2 * bodies.LARGE_BYTES, threading.Event()

    def trickle(request):
        request.http.reply(200, large.encode(), {"Content-Length": 2 * len(large)})
        has_begun.set()
        server.closing.wait()

    server.add("trickle", trickle)
    server.add("look", lambda request: large)
    connect(server.address)
    slow = api.call("notes_trickle", wait=0)
    assert has_begun.wait(PATIENCE)

    with ThreadPoolExecutor(3) as callers:
        assert {call["status"] for call in callers.map(api.call, ["notes_look"] * 3)} == {"succeeded"}
    api.decide("cancel", slow)
