import asyncio
import contextlib
import json
import logging
import threading

import pytest
from django.db import OperationalError, transaction
from django.urls import reverse
from django.utils import timezone

from tests.support.waiting import wait_for
from tests.tools_app.steps.helpers import ended, statuses, step_of, tool_of, waits_at
from tools_app import CallFailed, ConfigParam, File, ToolContext, UserKey, testing
from tools_app.audit import erasure
from tools_app.calls import submit, timeline
from tools_app.calls.running import endings, watchdog
from tools_app.calls.upkeep import sweep
from tools_app.mcp import results
from tools_app.models import AgentTool, Call, Progress


def test_it_waits_as_a_row_and_goes_on_with_each_step_run_once(api, close, ran):
    call = api.call(close)
    assert (call["status"], ran) == ("awaiting_approval", ["look"])
    assert "under way, and its step 2 has not run: that waits for the user's approval" in call["model_output"]
    assert api.decide("approve", call).status_code == 409
    approved = api.decide("approve", step_of(call)).json()
    assert (approved["step"], approved["parent"]) == (2, call["id"])
    assert ended(api, call)["result"] == "mail(refund(look(x)))"
    assert ran == ["look", "refund", "mail"]
    assert [each.data["result"] for each in Progress.objects.filter(call=call["id"])] == [
        "starting",
        "mail(refund(look(x)))",
    ]


def test_a_denied_step_fails_the_call_and_says_which(api, close, ran):
    call = api.call(close)
    api.decide("deny", step_of(call), reason="Too much")
    final = ended(api, call)
    assert (final["error"]["code"], ran) == ("step_failed", ["look"])
    assert "Step 2, refund, did not succeed. The call was denied because: Too much" in final["model_output"]
    assert "asks. The call as a whole may have done part of its work." in final["model_output"]


def test_cancelling_the_parent_cancels_its_waiting_step(api, close, ran):
    call = api.call(close)
    api.decide("cancel", call)
    assert statuses(call) == ["succeeded", "cancelled"]
    assert (api.decide("approve", step_of(call)).status_code, ran) == (409, ["look"])


def test_a_step_never_runs_after_its_parent_even_if_nobody_cancelled_it(api, close, ran):
    call = api.call(close)
    Call.objects.filter(pk=call["id"]).update(status="cancelled", finished_at=timezone.now(), due_at=None)
    assert (api.decide("approve", step_of(call)).json()["status"], ran) == ("cancelled", ["look"])


def test_cancelling_the_parent_stops_its_running_step(api, offer, work, ran):
    started = threading.Event()
    work("mail")

    @offer
    def long(ctx: ToolContext):
        started.set()
        wait_for(lambda: ctx.cancelled)

    @offer(resumable=True)
    def both(ctx: ToolContext):
        with contextlib.suppress(CallFailed):
            ctx.step("long")
        ctx.step("mail")

    call = api.call(both, wait=0)
    wait_for(started.is_set)
    api.decide("cancel", call)
    wait_for(lambda: statuses(call) == ["cancelled"])
    assert ran == []


def test_identical_steps_and_requests_never_share_a_call(api, offer, work, ran):
    work("refund", needs_approval=True)
    twice = offer(tool_of("twice", lambda ctx: [ctx.step("refund").result for _ in range(2)]))
    first, second, plain = api.call(twice, key="a"), api.call(twice, key="b"), api.call("refund")
    assert len({step_of(first)["id"], step_of(second)["id"], plain["id"]}) == 3
    api.decide("approve", step_of(first))
    api.decide("approve", step_of(waits_at(api, first, 2)))
    assert (ended(api, first)["status"], ran) == ("succeeded", ["refund"] * 2)


def test_a_function_that_swallows_the_pause_is_paused_all_the_same(api, offer, work, ran):
    work("refund", needs_approval=True), work("mail")

    @offer(resumable=True)
    def stubborn(ctx: ToolContext):
        for name in "refund", "mail":
            with contextlib.suppress(BaseException):
                ctx.step(name)
        return "done"

    call = api.call(stubborn)
    assert (call["status"], ran) == ("awaiting_approval", [])
    api.decide("approve", step_of(call))
    assert (ended(api, call)["result"], ran) == ("done", ["refund", "mail"])


@pytest.mark.parametrize(
    ("later", "words"), [(("mail", {}), "for mail"), (("look", {"text": "y"}), "with other inputs")]
)
def test_a_replay_that_asks_for_another_step_fails(api, offer, work, ran, later, words):
    work("look"), work("refund", needs_approval=True), work("mail")
    asks = iter([("look", {}), later])

    @offer(resumable=True)
    def fickle(ctx: ToolContext):
        with contextlib.suppress(Exception):
            ctx.step(*next(asks))
        ctx.step("refund")

    call = api.call(fickle)
    api.decide("approve", step_of(call))
    error = ended(api, call)["error"]
    assert (error["code"], words in error["message"], ran) == ("replay_mismatch", True, ["look", "refund"])


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        (("look", {}), "not_found"),
        (("nope", {}), "not_found"),
        (("mail", {"txet": 1}), "invalid_inputs"),
        (("mail", 5), "invalid_inputs"),
    ],
)
def test_a_refused_step_stays_refused_in_the_replay(api, offer, work, ran, asked, code):
    work("look", row={"enabled": False}), work("refund", needs_approval=True), work("mail")

    @offer(resumable=True)
    def careful(ctx: ToolContext):
        try:
            return ctx.step(*asked).result
        except CallFailed as failure:
            return ctx.step("refund", {"text": failure.code}).result

    call = api.call(careful)
    AgentTool.objects.update(enabled=True)
    api.decide("approve", step_of(call))
    assert (ended(api, call)["result"], ran) == (f"refund({code})", ["refund"])


def test_a_step_may_wait_for_approval_and_then_for_a_key(api, offer, work):
    work("file", needs_approval=True, user_key=UserKey("tracker", "Your key"))
    call = api.call(offer(tool_of("report", lambda ctx: ctx.step("file").result)))
    api.decide("approve", step_of(call))
    asking = wait_for(lambda: (now := api.read(call))["status"] == "awaiting_authorization" and now)
    assert "enter their key, never in this chat" in asking["model_output"]
    api.request("PUT", "/connections/tracker", '{"key": "k-123456"}')
    assert ended(api, call)["result"] == "file()"


def test_while_a_job_is_its_step_the_parent_is_only_a_queued_row(api, offer, work, jobs, ran):
    work("crunch", background=True)
    call = api.call(offer(tool_of("report", lambda ctx: ctx.step("crunch").result)), wait=0)
    wait_for(lambda: Call.objects.filter(pk=call["id"], status="queued").exists())
    Call.objects.filter(pk=call["id"]).update(due_at=timezone.now())
    step = jobs.pop()
    sweep.sweep()
    jobs.run()
    assert (Call.objects.get(pk=call["id"]).attempt, ran) == (1, [])
    jobs.append(step)
    jobs.run()
    assert (ended(api, call)["result"], ran) == ("crunch()", ["crunch"])


def test_steps_nest_and_the_top_call_names_the_one_to_decide(api, offer, close, ran):
    call = api.call(offer(tool_of("outer", lambda ctx: ctx.step("close").result)))
    assert Call.objects.get(pk=step_of(call)["id"]).tool_id == "refund"
    api.decide("approve", step_of(call))
    assert (ended(api, call)["result"], ran) == ("mail(refund(look(x)))", ["look", "refund", "mail"])


def test_async_steps_keep_their_order_when_gathered(api, offer, work, ran):
    work("look"), work("refund", needs_approval=True), work("mail")

    @offer(resumable=True)
    async def all_three(ctx: ToolContext):
        return [each.result for each in await asyncio.gather(*map(ctx.astep, ["look", "refund", "mail"]))]

    call = api.call(all_three)
    assert ran == ["look"]
    api.decide("approve", step_of(call))
    assert (ended(api, call)["status"], ran) == ("succeeded", ["look", "refund", "mail"])


def test_files_pass_between_steps_across_a_pause(api, offer, settings, tmp_path):
    settings.EXULU_FILES_URL = tmp_path.as_uri()

    @offer
    def shout(data: File):
        return File(data.read().upper(), name="loud.txt")

    @offer(needs_approval=True)
    def send(data: File):
        return data.read().decode()

    @offer(resumable=True)
    def both(ctx: ToolContext):
        [loud] = ctx.step(shout, {"data": File(b"hello", name="a.txt")}).files
        return ctx.step(send, {"data": loud}).result

    call = api.call(both)
    api.decide("approve", step_of(call))
    assert ended(api, call)["result"] == "HELLO"


def died(call_id, step=None):
    """Leaves the rows as a process does that is killed."""
    dead = {"status": "running", "finished_at": None, "due_at": timezone.now(), "expires_at": None, "blocked_on": None}
    Call.objects.filter(pk=call_id).update(**dead)
    Call.objects.steps_of(call_id).filter(step=step).update(**dead, started_at=timezone.now())


def test_after_its_process_died_it_resumes_and_an_interrupted_step_is_not_made_again(api, close, jobs, ran):
    call = api.call(close)
    died(call["id"], step=2)
    for _ in range(2):
        sweep.sweep()
        jobs.run()
    final = ended(api, call)
    assert (final["error"]["code"], statuses(call), ran) == ("step_failed", ["succeeded", "failed"], ["look"])
    assert "stopped before the tool had finished" in final["error"]["message"]


def test_a_tool_that_keeps_killing_its_process_is_given_up(api, close, jobs, monkeypatch):
    monkeypatch.setattr(endings, "MAX_RESUMPTIONS", 2)
    call, seen = api.call(close), []
    for _ in range(3):
        died(call["id"])
        for _ in range(2):  # One sweep finds it dead, and the next sends it again.
            sweep.sweep()
        jobs.run()
        seen.append(api.read(call)["status"])
    assert (seen, statuses(call)) == (["awaiting_approval"] * 2 + ["failed"], ["succeeded", "cancelled"])


def test_if_the_database_fails_in_a_step_the_function_cannot_go_on_without_it(api, offer, work, jobs, monkeypatch, ran):
    work("look"), work("mail")
    real, failures = submit.submit_direct, [OperationalError("away")]

    def flaky(order):
        if failures:
            raise failures.pop()
        return real(order)

    monkeypatch.setattr(submit, "submit_direct", flaky)

    @offer(resumable=True)
    def careless(ctx: ToolContext):
        with contextlib.suppress(Exception):
            ctx.step("look")
        ctx.step("mail")

    call = api.call(careless, wait=0)
    wait_for(lambda: api.read(call)["status"] == "queued")
    sweep.sweep()
    jobs.run()
    assert (ended(api, call)["status"], ran) == ("succeeded", ["look", "mail"])


def test_a_call_that_is_stopped_by_its_second_check_does_not_claim_that_nothing_ran(api, close):
    call = api.call(close)
    AgentTool.objects.filter(tool_id="close").update(enabled=False)
    api.decide("approve", step_of(call))
    assert "It could not go on" in (said := ended(api, call)["model_output"])
    assert "may have happened" in said


def test_a_step_does_not_use_up_its_parents_timeout(api, offer):
    def peek():
        return {run.call.tool_id: run.deadline < float("inf") for run in watchdog._watchdog().runs}

    offer(peek)
    call = api.call(offer(tool_of("top", lambda ctx: ctx.step("peek").result)))
    assert json.loads(call["result"]) == {"top": False, "peek": True}


def test_mistakes_are_named(api, offer, work, ran):
    work("look")

    async def forgets_await(ctx: ToolContext):
        ctx.step("look")

    def in_a_transaction(ctx: ToolContext):
        with transaction.atomic():
            ctx.step("look")

    for tool, words in [
        (offer(tool_of("plain", lambda ctx: ctx.step("look"), resumable=False)), "resumable=True"),
        (offer(forgets_await, resumable=True), "await ctx.astep"),
        (offer(in_a_transaction, resumable=True), "inside a transaction"),
    ]:
        assert words in Call.objects.get(pk=api.call(tool)["id"]).traceback
    assert ran == []


def test_a_plain_nested_call_that_is_left_waiting_is_noted_and_logged(api, offer, work, caplog):
    refund = work("refund", needs_approval=True)
    with caplog.at_level(logging.WARNING):
        call = api.call(offer(lambda: refund.execute(agent="support").status, id="hasty"))
        wait_for(lambda: "still waits for a person" in caplog.text)
    child = Call.objects.get(parent=call["id"])
    assert (call["status"], child.status) == ("succeeded", "awaiting_approval")
    assert (
        f"still waits for a person, and has not run: refund ({child.pk})"
        in timeline.in_words(Call.objects.get(pk=call["id"]).timeline)[-1][2]
    )


def test_pages_show_the_steps_in_order(api, close, client, ada, admin_client):
    call = api.call(close)
    client.force_login(ada)
    own = client.get(f"/approvals/{call['id']}", follow=True).text
    assert "This is step 2 of <strong>close</strong>" in own
    assert own.index(">look</a>") < own.index(">refund</a>")
    assert "Step 2 of another call." in client.get(reverse("tools_app:recent_calls")).text
    page = admin_client.get(f"/admin/tools_app/call/{call['id']}/change/").text
    assert page.index(">step 2</a>") < page.index('"Tool">look<') < page.index('"Tool">refund<')


def test_an_mcp_client_is_not_told_that_nothing_has_run(api, close):
    assert results.of(api.call(close)).content[0].text.startswith("The call is under way, but a call that it made")


def test_an_erasure_counts_the_step_that_is_cancelled_with_its_parent(api, close, ada):
    api.call(close)
    assert "calls cancelled: 2," in str(erasure.erase(erasure.Person.of(ada), by=None))


def test_testing_sets_steps_up_and_drives_them(db, register):
    def refund(ctx: ToolContext):
        return f"{ctx.config['currency']} {ctx.user_key}"

    options = {"config": [ConfigParam("currency", "Of refunds.", "string")], "user_key": UserKey("bank", "Your key")}
    refund = register(refund, needs_approval="reviewer", **options)
    register(lambda: "crunched", id="crunch", background=True, needs_approval=True)
    close = register(tool_of("close", lambda ctx: [ctx.step(name).result for name in ("refund", "crunch")]))
    testing.set_up(refund, config={"currency": "EUR"}, user_key="key-123456")

    waiting = testing.approve(testing.submit(close))
    assert [step.status for step in testing.steps(waiting)] == ["succeeded", "awaiting_approval"]
    assert json.loads(testing.approve(waiting).result) == ["EUR ***", "crunched"]
    assert testing.deny(testing.submit(close)).error["code"] == "step_failed"
