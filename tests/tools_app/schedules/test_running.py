import threading
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone
from pydantic import BaseModel, field_validator

from tests.support.model import Model, Use
from tests.support.waiting import wait_for
from tests.tools_app.schedules.conftest import NIGHTLY, apply, come_due, make_due, save
from tools_app import ExuluTool, exulu
from tools_app.calls import decide, submit
from tools_app.calls.scheduling import scheduler
from tools_app.metrics import exposition
from tools_app.models import Agent, AgentTool, Call, Occurrence, RefusedCall, Schedule, ScheduleState


def due_at():
    return ScheduleState.objects.get(pk="nightly").due_at


def test_a_due_time_makes_one_job_in_its_users_name(nightly, jobs, ada):
    assert scheduler.run_if_due("nightly") is None

    come_due()
    assert scheduler.run_if_due("nightly") is None
    jobs.run()

    call = Call.objects.get()
    assert (call.origin, call.user, call.background, call.result) == ("schedule", ada, True, "Sales of 1 days")
    assert due_at() > timezone.now()


def test_looking_for_due_schedules_takes_one_statement(nightly, django_assert_num_queries):
    with django_assert_num_queries(1):
        scheduler.run_all_due()


@pytest.mark.parametrize(
    ("meanwhile", "calls"),
    [
        (lambda: scheduler.run_if_due("nightly"), 1),
        (lambda: save(paused=True), 0),
        (lambda: save(inputs={"days": 2}), 0),
    ],
    ids=["another process", "a pause", "an edit"],
)
def test_a_process_that_is_overtaken_during_its_checks_makes_no_call(nightly, monkeypatch, meanwhile, calls):
    prepare = submit.prepare_job

    def overtaken(order):
        monkeypatch.setattr(submit, "prepare_job", prepare)
        meanwhile()
        return prepare(order)

    monkeypatch.setattr(submit, "prepare_job", overtaken)

    assert come_due() is None
    assert Call.objects.count() == Occurrence.objects.count() == calls


def test_a_failure_after_the_calls_row_leaves_no_call_and_the_time_still_due(nightly, monkeypatch, jobs):
    with monkeypatch.context() as broken:
        broken.setattr(Occurrence, "save", lambda self: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            come_due()

    assert (Call.objects.count(), jobs) == (0, [])
    assert scheduler.run_if_due("nightly").outcome == "called"


def test_after_an_outage_only_the_latest_time_is_made_up(nightly):
    make_due(ago=timedelta(days=5))

    call_command("sweep")
    call_command("sweep")

    assert Occurrence.objects.get().at == due_at() - timedelta(days=1)
    assert Call.objects.count() == 1


def test_an_edit_keeps_a_due_time_but_a_pause_does_not(nightly):
    make_due()
    save(inputs={"days": 2})
    assert scheduler.due() == ["nightly"]

    save(paused=True)
    save(paused=False)
    assert scheduler.due() == []


def test_a_restore_makes_up_nothing(nightly, capsys):
    make_due(ago=timedelta(hours=3))

    call_command("after_restore")

    assert due_at() > timezone.now()
    assert "not made up" in capsys.readouterr().out


def test_a_call_waits_for_approval_and_times_are_skipped_meanwhile(nightly, jobs, ada):
    AgentTool.objects.update(approval="user")

    first, second = come_due(), come_due()

    call = Call.objects.get()
    assert (call.status, first.outcome, second.outcome) == ("awaiting_approval", "called", "skipped")
    assert b'exulu_schedules{state="skipped"} 1.0' in exposition.text()
    decide.approve(call, by=ada)
    jobs.run()
    assert come_due().outcome == "called"


def test_two_identical_schedules_each_get_their_own_waiting_call(nightly):
    AgentTool.objects.update(approval="user")
    apply({"schedules": {"twin": NIGHTLY}})
    make_due()

    call_command("sweep")

    assert Call.objects.count() == 2


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ({"agents": {"support": {"tools": {"report": {"quota": {"calls": 1, "per": "month"}}}}}}, "quota_exceeded"),
        (
            {"rules": {"cap": {"tools": ["report"], "total": {"over": 1, "per": "month"}, "then": "deny"}}},
            "rule_denied",
        ),
    ],
)
def test_quotas_and_totals_refuse_it_visibly(nightly, jobs, limit, code):
    apply(limit)
    come_due()
    jobs.run()

    assert come_due().outcome == "refused"
    assert RefusedCall.objects.values_list("origin", "code").get() == ("schedule", code)
    assert Call.objects.count() == 1
    assert due_at() > timezone.now()


def test_a_rule_can_name_the_origin(nightly):
    rule = {"tools": ["report"], "when": 'origin == "schedule"', "then": "deny", "reason": "Not unattended."}
    apply({"rules": {"attended": rule}})

    assert "Not unattended." in come_due().problem


def test_it_reaches_a_hidden_tool_but_not_one_that_is_off(nightly, jobs):
    AgentTool.objects.update(hidden=True)
    assert come_due().outcome == "called"
    jobs.run()

    AgentTool.objects.update(enabled=False)
    assert come_due().problem == "The tool is switched off on this agent."


def test_a_deactivated_user_gets_no_call(nightly, django_user_model):
    django_user_model.objects.update(is_active=False)

    assert come_due().outcome == "refused"
    assert not Call.objects.exists()


def test_a_schedule_with_no_user_never_runs_unrestricted(nightly):
    Schedule.objects.update(user=None)

    assert come_due().problem == "Its user was deleted."


def test_only_the_latest_occurrences_are_kept(nightly, monkeypatch):
    monkeypatch.setattr(Occurrence, "KEPT", 2)

    made = [come_due() for _ in range(4)]

    assert set(Occurrence.objects.all()) == set(made[2:])


def test_a_tool_that_is_gone_is_left_to_other_processes_for_a_while_and_never_taken_for_an_alias(nightly, offer):
    exulu.unregister("report")
    offer(lambda: "other", id="other", row={"alias": "report"})

    assert come_due() is None
    make_due(ago=timedelta(hours=1))
    assert scheduler.run_if_due("nightly").outcome == "refused"


def test_a_validator_that_hangs_holds_up_no_other_schedule(nightly, offer, monkeypatch):
    go_on = threading.Event()

    class Inputs(BaseModel):
        days: int

        @field_validator("days")
        @classmethod
        def check(cls, days):
            go_on.wait()
            return days

    options = {"id": "slow", "name": "Slow", "description": "Slow.", "needs_approval": False}
    offer(ExuluTool(**options, input_schema=Inputs, execute=lambda inputs, ctx: "done"))
    go_on.set()
    apply({"schedules": {"slow": NIGHTLY | {"tool": "slow"}}})
    go_on.clear()
    make_due()
    monkeypatch.setattr(scheduler, "SLOW_SECONDS", 0.01)

    scheduler.run_all_due()

    try:
        wait_for(Call.objects.filter(tool_id="report").exists)
    finally:
        go_on.set()
    wait_for(lambda: scheduler.run_all_due() or not scheduler._under_way())
    assert Call.objects.count() == 2


def test_a_scheduled_ask_tool_is_a_scheduled_agent(report, jobs):
    with Model(Use("report", {"days": 7})) as model:
        options = {"model_provider": "openai-compatible", "model_name": "scripted", "model_base_url": model.url}
        analyst = Agent.objects.create(id="analyst", name="Analyst", open_to_all=True, **options)
        AgentTool.objects.create(agent=analyst, tool_id="report", enabled=True)
        AgentTool.objects.create(agent_id="support", tool_id="ask_analyst", enabled=True)
        save(tool="ask_analyst", inputs={"message": "Report on the week."})

        come_due()
        jobs.run()

    assert "Sales of 7 days" in Call.objects.get(origin="schedule").result
    analyst.delete()
    assert Schedule.objects.get().paused
