"""Code that the platform calls back never counts as the user's approval, whichever thread runs it."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import Celery
from celery.app.trace import build_tracer
from django.conf import settings
from django.db import connections
from django.http import HttpResponse
from django.test import Client, override_settings
from django.urls import include, path

from tests.support.waiting import wait_for
from tools_app.models import Call
from tools_app.runtime import contexts
from tools_app.signals import call_finished


@pytest.fixture
def pay(offer, ada):
    """Calls a tool that needs approval, and gives the call's status."""
    tool = offer(lambda: "paid", id="pay", needs_approval=True)
    return lambda: tool.execute(agent="support", user=ada).status


@pytest.mark.parametrize("ending", ["approve", "deny", "cancel", "execute"])
def test_a_receivers_call_waits_however_the_first_call_ended(api, offer, pay, ending):
    statuses, first = [], offer(lambda: None, id="first", needs_approval=True)

    def receiver(call, **kwargs):
        if call.tool_id == "first":
            statuses.append(pay())

    call_finished.connect(receiver)
    first.execute(agent="support") if ending == "execute" else api.decide(ending, api.call(first))
    wait_for(lambda: statuses)
    call_finished.disconnect(receiver)

    assert statuses == ["awaiting_approval"]


def on_a_new_thread(function, executor):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def on_an_executor_that_was_there_before(function, executor):
    return executor.submit(function).result()


def in_a_loops_executor(function, executor):
    async def main():
        return await asyncio.get_running_loop().run_in_executor(None, function)

    return asyncio.run(main())


def while_its_result_is_written(function, executor):
    return {"status": (function() for _ in range(1))}


def in_a_copied_context(function, executor):
    return executor.submit(contextvars.copy_context().run, function).result()


def through_to_thread(function, executor):
    return asyncio.run(asyncio.to_thread(function))


def in_an_eager_task_on_a_thread(function, executor):
    with Celery(set_as_current=False, fixups=[]) as app:

        @app.task(shared=False)
        def task():
            return function()

        return executor.submit(lambda: task.apply().result).result()


WITHOUT_CONTEXT = [
    on_a_new_thread,
    on_an_executor_that_was_there_before,
    in_a_loops_executor,
    in_an_eager_task_on_a_thread,
]
WITH_CONTEXT = [in_a_copied_context, through_to_thread]


@pytest.fixture
def executor(transactional_db):
    with ThreadPoolExecutor(1) as executor:
        executor.submit(int)
        yield executor
        executor.submit(connections.close_all)


@pytest.mark.parametrize("how", [*WITHOUT_CONTEXT, *WITH_CONTEXT, while_its_result_is_written])
def test_in_a_script_a_tools_threads_ask(executor, register, pay, how):
    register(lambda: how(pay, executor), id="outer").execute(agent="support")

    assert Call.objects.get(tool_id="pay").status == "awaiting_approval"
    assert in_a_copied_context(pay, executor) == "succeeded"


def as_a_script(work):
    work()


def as_a_request(work):
    class Urls:
        urlpatterns = [path("", lambda request: HttpResponse(work())), path("", include(settings.ROOT_URLCONF))]

    def serve():
        with override_settings(ROOT_URLCONF=Urls):
            Client().get("/")
        connections.close_all()
        return contexts.is_known()

    assert on_a_new_thread(serve, None) is False  # The thread is trusted only until the request's end.


def as_a_celery_task(work):
    with Celery(set_as_current=False, fixups=[]) as app:
        task = app.task(work, name="own", shared=False)

        def run_as_a_worker_does():
            build_tracer("own", task, app=app, propagate=True)("an-id", (), {}, {"id": "an-id"})
            connections.close_all()
            return contexts.is_known()

        assert on_a_new_thread(run_as_a_worker_does, None) is False


@pytest.mark.parametrize("place", [as_a_script, as_a_request, as_a_celery_task])
def test_own_code_counts_as_approval_on_another_thread_only_with_its_context(executor, pay, place):
    statuses = []

    def work():
        statuses.append(pay())
        statuses.extend(how(pay, executor) for how in [*WITH_CONTEXT, *WITHOUT_CONTEXT])

    place(work)

    assert statuses == ["succeeded"] * 3 + ["awaiting_approval"] * 4


def test_work_that_a_tools_thread_hands_to_the_main_threads_loop_asks(executor, register, offer, ada):
    tool = offer(lambda: "paid", id="pay", needs_approval=True)
    loops, statuses = [], []

    async def pay():
        statuses.append((await tool.aexecute(agent="support", user=ada)).status)

    def hand_over():
        asyncio.run_coroutine_threadsafe(pay(), loops[0]).result()

    outer = register(lambda: on_a_new_thread(hand_over, executor), id="outer")

    async def main():
        loops.append(asyncio.get_running_loop())
        await outer.aexecute(agent="support")
        await pay()

    asyncio.run(main())

    assert statuses == ["awaiting_approval", "succeeded"]
