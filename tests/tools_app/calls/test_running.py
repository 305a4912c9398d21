import asyncio
import contextlib
import threading
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from tests.support.api import problem
from tests.support.waiting import wait_for
from tools_app import CallFailed, Item, ToolContext, ToolError, ToolResult, exulu
from tools_app.calls.upkeep import sweep
from tools_app.models import Call, Progress
from tools_app.signals import call_finished


@pytest.fixture
def gate(api):
    """Holds a tool until the test opens it, or ends."""
    gate = threading.Event()
    yield gate
    gate.set()


def sweep_when_due():
    Call.objects.unfinished().update(due_at=timezone.now(), not_before=None)
    return sweep.sweep()


def progress(events):
    return [(event["id"], event["data"]["result"]) for event in events if event.get("event") == "progress"]


def test_a_dropped_stream_resumes_without_a_gap(api, offer, gate):
    @offer
    def count():
        for number in range(1, 11):
            yield number
            if number == 3:
                gate.wait()

    call = api.call(count, wait=0)
    with contextlib.closing(api.events(call)) as events:
        assert next(event for event in events if event.get("id") == "3")
    gate.set()

    rest = list(api.events(call, {"Last-Event-ID": "3"}))

    assert progress(rest) == [(str(number), str(number)) for number in range(4, 11)]
    assert (rest[-1]["data"]["status"], rest[-1]["data"]["progress"]["result"]) == ("succeeded", "10")
    assert problem(api.get(f"/calls/{call['id']}/events", {"Last-Event-ID": "x"})) == (400, "malformed")


def test_a_silent_stream_has_heartbeats_and_follows_an_approval(api, offer, settings):
    settings.EXULU_HEARTBEAT_SECONDS = 0.05
    call = api.call(offer(lambda: "Paid.", id="pay", needs_approval=True))
    events = api.events(call)
    assert [next(events)["data"]["status"], next(events)] == ["awaiting_approval", {"": "heartbeat"}]

    api.decide("approve", call, wait=0)

    assert list(events)[-1]["data"]["result"] == "Paid."


def test_a_wait_hears_of_a_change_made_by_another_process(api, offer):
    call = api.call(offer(lambda: None, id="pay", needs_approval=True))
    events = api.events(call)
    next(events)

    Call.objects.update(status="denied", version=1, finished_at=timezone.now(), due_at=None)

    assert next(events)["data"]["status"] == "denied"


def test_a_call_outlives_its_wait(api, offer, gate):
    reply = api.execute(offer(lambda: gate.wait(), id="slow"), wait=0.05)
    call = reply.json()
    assert (reply.status_code, call["status"]) == (202, "running")
    assert f"still running as job {call['id']}" in call["model_output"]

    gate.set()

    assert api.read(call, wait=30)["status"] == "succeeded"


def test_progress_inside_the_tools_own_transaction_survives_its_rollback(api, offer):
    @offer
    def work():
        with transaction.atomic():
            yield "half way"
            raise ToolError("No.")

    assert progress(api.events(api.call(work))) == [("1", "half way")]


def test_progress_past_the_limit_is_dropped_and_the_call_says_so(api, offer, settings):
    settings.EXULU_MAX_PROGRESS_EVENTS = 3

    call = api.call(offer(lambda: (number for number in range(10)), id="count"))

    assert (call["result"], call["progress_truncated"], Progress.objects.count()) == ("9", True, 3)


def test_a_large_result_has_a_preview_and_can_be_had_whole(api, offer):
    text = "é€😀" * 560_000

    call = api.call(offer(lambda: ToolResult(text, "j", [Item(id="i")]), id="large"))

    assert (call["result"], call["truncated"], call["job"], call["items"]) == (text[:100_000], True, "j", [{"id": "i"}])
    assert api.get(f"/calls/{call['id']}/result").json()["result"] == text


def test_items_are_cut_for_the_model_too(api, offer, settings):
    settings.EXULU_MAX_REPLY_CHARS = 50

    call = api.call(offer(lambda: ToolResult(items=[Item(id="x" * 500)]), id="large"))

    assert len(call["model_output"]) < 150


def test_a_worker_without_the_tool_leaves_the_job_to_others_for_a_while(api, offer, jobs):
    call = api.call(offer(lambda: None, id="new", background=True))
    exulu.unregister("new")
    jobs.run()
    assert api.read(call)["status"] == "queued"

    Call.objects.update(expires_at=timezone.now() + timedelta(hours=23))
    sweep_when_due()
    jobs.run()

    assert api.read(call)["error"]["code"] == "tool_missing"


def test_a_result_past_the_limit_fails_the_call_and_warns_that_it_ran(api, offer, settings):
    settings.EXULU_MAX_RESULT_BYTES = 10

    call = api.call(offer(lambda: "é" * 6, id="large"))

    assert call["error"]["code"] == "result_too_large"
    assert "Do not repeat" in call["model_output"]


@pytest.mark.parametrize("how", ["timeout", "cancel"])
@pytest.mark.parametrize("kind", ["coroutine", "async_generator", "generator", "loop"])
def test_a_tool_is_stopped(api, offer, kind, how):
    started, cleaned_up = threading.Event(), threading.Event()

    @contextlib.contextmanager
    def working():
        started.set()
        try:
            yield
        finally:
            cleaned_up.set()

    async def coroutine():
        with working():
            await asyncio.Event().wait()

    async def async_generator():
        with working():
            yield "started"
            await asyncio.Event().wait()

    def generator():
        with working():
            while True:
                yield cleaned_up.wait(0.01)

    def loop(ctx: ToolContext):
        with working():
            wait_for(lambda: ctx.cancelled)

    call = api.call(offer(locals()[kind], timeout=0.3 if how == "timeout" else 300), wait=0)
    assert started.wait(30)
    if how == "cancel":
        api.decide("cancel", call)

    ended = api.read(call, wait=30)

    assert cleaned_up.wait(30)
    assert ended["error"]["code"] == "timeout" if how == "timeout" else ended["status"] == "cancelled"
    assert "may have happened" in ended["model_output"]


def test_a_blocked_thread_loses_its_result_and_its_slot_up_to_a_cap(api, offer, gate, settings):
    settings.EXULU_POOL_SIZE = 1
    tool = offer(lambda: gate.wait(), id="stuck", timeout=0.05)

    calls = [wait_for(lambda: (reply := api.execute(tool)).status_code == 200 and reply.json()) for _ in range(2)]
    refused = api.execute(tool)
    gate.set()

    assert (problem(refused), refused.headers["Retry-After"]) == ((503, "unavailable"), "1")
    wait_for(lambda: api.execute(tool).status_code == 200)
    assert [(api.read(call)["error"]["code"], api.read(call)["result"]) for call in calls] == [("timeout", None)] * 2


@pytest.mark.parametrize("options", [{"needs_approval": True}, {"background": True}])
def test_a_cancelled_call_never_starts(api, offer, jobs, options):
    call = api.call(offer(lambda: 1 / 0, id="pay", **options))

    assert api.decide("cancel", call).json() == api.decide("cancel", call).json()
    jobs.run()

    assert api.read(call)["model_output"] == "The call was cancelled. It did not run."


def test_a_crash_is_retried_after_a_backoff_and_progress_numbers_go_on(api, offer, jobs):
    @offer(retries=1, background=True)
    def flaky():
        yield "trying"
        raise OSError

    call = api.call(flaky)
    jobs.append(call["id"])  # too early for the second attempt
    jobs.run()
    assert (Call.objects.get().status, Call.objects.get().attempt) == ("queued", 1)

    sweep_when_due()
    jobs.run()

    assert api.read(call)["error"]["code"] == "tool_crashed"
    assert progress(api.events(call)) == [("1", "trying"), ("2", "trying")]


@pytest.mark.parametrize(("error", "runs"), [(OSError, 3), (ToolError, 1)])
def test_direct_execution_retries_a_crash_and_nothing_else(support, register, settings, error, runs):
    settings.EXULU_HEARTBEAT_SECONDS = 0.5

    def fail():
        raise error

    with pytest.raises(CallFailed):
        register(fail, retries=2).execute(agent="support")

    assert Call.objects.get().attempt == runs


def test_a_run_that_was_taken_for_dead_changes_nothing(api, offer, gate):
    @offer
    def slow():
        gate.wait()
        yield "late"

    call = api.call(slow, wait=0)

    assert sweep_when_due() == {"interrupted": 1}
    gate.set()

    assert progress(api.events(call)) == []
    assert (api.read(call)["error"]["code"], api.read(call)["result"]) == ("interrupted", None)


def test_heartbeats_keep_a_long_call_from_the_sweeper(api, offer, gate, settings):
    settings.EXULU_HEARTBEAT_SECONDS = 0.1
    api.call(offer(lambda: gate.wait(), id="slow"), wait=0)
    first = Call.objects.get().due_at

    wait_for(lambda: Call.objects.get().due_at > first)


def test_the_sweeper_sends_a_lost_job_again_and_expires_what_waited_too_long(api, offer, jobs):
    job = api.call(offer(lambda: "done", id="job", background=True))
    waiting = api.call(offer(lambda: None, id="pay", needs_approval=True))
    jobs.clear()
    Call.objects.filter(pk=waiting["id"]).update(expires_at=timezone.now() - timedelta(seconds=1))

    assert sweep_when_due() == {"sent": 1, "expired": 1}
    assert sweep.sweep() == {}
    jobs.run()

    assert (api.read(job)["result"], api.read(waiting)["status"]) == ("done", "expired")


def test_the_signal_comes_once_and_its_errors_change_nothing(api, offer):
    heard = []

    def receiver(call, **kwargs):
        heard.append(call.status)
        raise RuntimeError

    call_finished.connect(receiver)
    try:
        assert api.call(offer(lambda: None, id="work"))["status"] == "succeeded"
        assert wait_for(lambda: heard) == ["succeeded"]
    finally:
        call_finished.disconnect(receiver)


def test_no_connection_is_held_while_a_tool_runs(api, offer):
    @offer
    def look():
        yield "first"
        yield connection.connection is None or connection.vendor == "sqlite"

    assert api.call(look)["result"] == "true"


@pytest.mark.parametrize("shared", [False, True])
def test_the_rate_limit(api, offer, settings, request, monkeypatch, shared):
    settings.EXULU_RATE_LIMIT = 2
    monkeypatch.setattr("tools_app.calls.checking.rate_limit.time", type("Clock", (), {"time": lambda: 6e10 + 45}))
    tool = offer(lambda: None, id="work")
    if shared:
        settings.EXULU_REDIS_URL = request.getfixturevalue("redis_server").url
        monkeypatch.setattr("tools_app.calls.checking.rate_limit._LocalCounts.add", lambda *arguments: 1)  # one each

    replies = [api.execute(tool) for _ in range(3)]

    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[-1].headers["Retry-After"] == "15"
