"""A source that hangs holds only its share of a process, however its calls come in."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import current_app

from tests.support.api import problem
from tests.support.deployment import wait_until_final
from tests.support.waiting import wait_for
from tests.tools_app.steps.helpers import ended, tool_of
from tools_app import catalog
from tools_app.calls.running import pool, shares, tasks
from tools_app.models import AgentTool, Call


@pytest.fixture
def hanging(server, connect, offer):
    """`notes_slow` answers once `hanging.back` is set. `quick` is in code, and `nests` and `steps` call the source."""
    server.back = threading.Event()
    server.add("slow", lambda request: server.back.wait() and "done")
    connect(server.address)
    offer(lambda: "fine", id="quick")
    offer(lambda: catalog.find("notes_slow").execute(agent="support").result, id="nests")
    offer(tool_of("steps", lambda ctx: ctx.step("notes_slow").result))
    yield server
    server.back.set()


@pytest.mark.parametrize("tool", ["notes_slow", "nests", "steps", "approved"])
def test_a_hanging_source_leaves_a_quarter_of_the_pool(hanging, api, jobs, settings, tool):
    settings.EXULU_POOL_SIZE, made = 8, []
    if tool == "approved":
        AgentTool.objects.filter(tool_id="notes_slow").update(approval="user")
    for number in range(10):
        if tool == "approved":
            made.append(api.call("notes_slow", conversation=str(number)))
            api.decide("approve", made[-1], wait=0)
        else:
            made.append(api.execute(tool, wait=0).json())
        wait_for(lambda: len(hanging.calls) == pool.keeping_the_worker() == min(len(made), 6))

    assert api.call("quick")["result"] == "fine"
    if tool == "notes_slow":
        assert (made[-1]["code"], "source notes" in made[-1]["detail"]) == ("unavailable", True)

    hanging.back.set()
    wait_for(pool.is_idle)
    jobs.run()
    if tool in ("steps", "approved"):  # These have waited, and none is lost.
        assert [ended(api, call)["result"] for call in made] == ["done"] * 10
        assert len(hanging.calls) == 10


def test_a_second_source_gets_a_share_of_what_is_left(hanging, connect, api, settings):
    settings.EXULU_POOL_SIZE = 8
    connect(hanging.address, name="other")

    statuses = [api.execute(tool, wait=0).status_code for tool in ["notes_slow"] * 7 + ["other_slow"] * 2]

    assert statuses == [202] * 6 + [503, 202, 503]
    assert api.call("quick")["result"] == "fine"


def test_one_user_leaves_some_of_a_sources_share_to_others(hanging, api, bob, settings):
    settings.EXULU_POOL_SIZE = 11
    for _ in range(7):
        api.call("notes_slow", wait=0)

    assert problem(api.execute("notes_slow", wait=0)) == (503, "unavailable")
    assert api.of(bob).call("notes_slow", wait=0)["status"] == "running"


@pytest.mark.parametrize("tool", ["notes_slow", "nests", "steps"])
def test_a_hanging_source_leaves_a_quarter_of_a_worker(hanging, api, jobs, monkeypatch, tool):
    monkeypatch.setattr(shares, "worker_threads", 4)
    made = [api.call(tool, background=True) for _ in range(8)]
    quick = api.call("quick", background=True)

    def has_worked_off(calls):
        while jobs:
            worker.submit(current_app.tasks["tools_app.run_call"], jobs.pop(0))
        tasks.catch_up()
        return all(api.read(call)["status"] == "succeeded" for call in calls)

    with ThreadPoolExecutor(4) as worker:
        try:
            wait_for(lambda: has_worked_off([quick]) and len(hanging.calls) >= 3)
            assert len(hanging.calls) < 8
        finally:
            hanging.back.set()
        wait_for(lambda: has_worked_off(made))

    assert len(hanging.calls) == 8


def test_users_take_turns_and_each_ones_jobs_keep_their_order(api, bob, offer, jobs):
    ran = []

    @offer(background=True)
    def note(text: str):
        ran.append(text)

    for client, texts in (api, ["a1", "a2", "a3", "a4"]), (api.of(bob), ["b1", "b2"]):
        for text in texts:
            client.call(note, {"text": text})
    jobs.run()

    assert ran == ["a1", "b1", "a2", "b2", "a3", "a4"]


def test_a_job_whose_message_went_to_another_is_caught_up_with(api, offer, jobs):
    offer(lambda: "fine", id="quick", background=True)
    api.call("quick")
    jobs.clear()
    api.call("quick")

    jobs.run()
    tasks.catch_up()
    jobs.run()

    assert list(Call.objects.values_list("status", flat=True)) == ["succeeded"] * 2


TOOLS = '''
    from tools_app import exulu

    @exulu.tool(needs_approval=False)
    def quick() -> str:
        """Answers."""
        return "fine"
'''
USERS = """
from django.contrib.auth.models import User
from tools_app.people import tokens
for number in range(50):
    print(tokens.issue(User.objects.create_user(f"user{number}"), scopes=["tools:read", "tools:call"], days=1))
"""
SIGN_IN = """
from django.contrib.auth.models import User
from django.test import Client
client = Client()
client.force_login(User.objects.create_superuser("root"))
print(client.cookies["sessionid"].value)
"""
BACKLOG = """
from django.contrib.auth.models import User
from tools_app import exulu
for user, count in (User.objects.get(username="ada"), 100), (User.objects.create_user("bob"), 1):
    for _ in range(count):
        last = exulu.tools["quick"].enqueue(agent="support", user=user)
print(last)
"""


def execute(client, tool, **body):
    return client.post(f"/api/v1/agents/support/tools/{tool}/execute", json=body)


@pytest.mark.database("sqlite", "postgresql")
def test_a_real_worker_lets_a_second_user_past_a_backlog(deploy):
    deployment = deploy(tools=TOOLS)
    deployment.offer_all()
    bobs = deployment.python(BACKLOG)
    deployment.worker("--concurrency", "2")

    ends = "from tools_app.models import Call\nprint(*Call.objects.exclude(finished_at=None).order_by('started_at'))"
    ended_calls = wait_for(lambda: (text := deployment.python(ends)).count("call") == 101 and text)

    assert ended_calls.partition(bobs)[0].count("call") < 20


@pytest.mark.database("sqlite", "postgresql")
def test_with_a_source_hanging_under_200_callers_the_rest_works_and_it_recovers_by_itself(deploy, server):
    back = threading.Event()
    server.add("slow", lambda request: back.wait() and "done")
    deployment = deploy(tools=TOOLS, env={"EXULU_HEARTBEAT_SECONDS": 3})
    token = deployment.offer_all()
    tools = "{notes_slow: {enabled: true, approval: never}, quick: {enabled: true}}"
    deployment.apply(f"sources: {{notes: {{url: '{server.address}'}}}}\nagents: {{support: {{tools: {tools}}}}}")
    deployment.serve()
    callers = [deployment.client(each) for each in deployment.python(USERS).split()]
    ada, admin = deployment.client(token), deployment.client()
    admin.cookies["sessionid"] = deployment.python(SIGN_IN)

    try:
        with ThreadPoolExecutor(200) as threads:
            replies = list(threads.map(lambda client: execute(client, "notes_slow", wait=0), callers * 4))
        jobs = [execute(ada, "notes_slow", background=True).json() for _ in range(12)]

        assert Counter(reply.status_code for reply in replies) == {202: 96, 503: 104}
        assert {execute(client, "quick").json()["result"] for client in callers[:10]} == {"fine"}
        assert wait_until_final(ada, execute(ada, "quick", background=True).json()["id"])["result"] == "fine"
        wait_for(lambda: "Calls wait for it, and get no answer." in admin.get("/admin/").text, what="the warning")
        assert "/source/notes/overview/" in admin.get("/admin/").text
    finally:
        back.set()

    wait_for(lambda: "Sources that need you" not in admin.get("/admin/").text, what="the source to recover")
    assert {wait_until_final(ada, job["id"])["result"] for job in jobs} == {"done"}
    assert execute(ada, "notes_slow").json()["result"] == "done"
    wait_for(lambda: len(server.calls) == 96 + 12 + 1, what="each call to have been sent once")
