from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import OperationalError
from django.utils import timezone

from tests.support.api import Api, problem
from tools_app import ToolError
from tools_app.calls import submit
from tools_app.calls.checking import sums
from tools_app.calls.upkeep import sweep
from tools_app.models import AgentTool, Call, Sum

DAILY = {"of": "inputs.amount", "over": 500, "per": "day", "by": "user.username"}


def total():
    return sum(row.units + Decimal(row.billionths) / 10**9 for row in Sum.objects.exclude(rule=""))


def test_the_call_that_would_pass_the_limit_is_denied_and_each_user_has_a_sum(api, rule, refund, bob, paid):
    rule(total=DAILY, then="deny")

    statuses = [api.execute(refund, {"amount": amount}).status_code for amount in (300, 201, -1000, 201, 200, 0.01)]

    assert (statuses, total()) == ([200, 403, 200, 403, 200, 403], 500)
    assert Api.of(bob).execute(refund, {"amount": 500}).status_code == 200


def test_sums_are_exact(api, rule, refund):
    rule(total={"of": "inputs.amount", "over": 0.3, "per": "hour"}, then="deny")

    amounts = (0.1, "0.2", "0.000000001")
    assert [api.execute(refund, {"amount": amount}).status_code for amount in amounts] == [200, 200, 403]


def test_only_the_calls_that_meet_the_condition_count_and_each_as_one_by_default(api, rule, refund):
    rule(when='inputs.order == "B"', total={"over": 1, "per": "month"}, then="deny")

    assert [api.execute(refund, {"amount": 9, "order": it}).status_code for it in "ABAB"] == [200, 200, 200, 403]


def test_a_total_spans_its_tools_and_begins_anew_each_period(api, rule, refund, offer):
    @offer
    def credit(amount: int):
        raise ToolError("It may have been booked.")

    rule(tools=["refund", "credit"], total=DAILY, then="deny")
    assert api.call(credit, {"amount": 400})["status"] == "failed"
    assert api.execute(refund, {"amount": 101}).status_code == 403

    Sum.objects.update(expires_at=timezone.now() - timedelta(days=2))
    assert api.execute(refund, {"amount": 101}).status_code == 200


@pytest.mark.parametrize("ending", ["deny", "cancel", "expire", "fail"])
def test_a_waiting_call_counts_and_gives_its_amount_back_if_it_never_runs(api, rule, refund, ending):
    AgentTool.objects.update(approval="user")
    rule(total=DAILY, then="deny")
    call = api.call(refund, {"amount": 400})
    assert api.call(refund, {"amount": 400})["id"] == call["id"]
    assert (api.execute(refund, {"amount": 101}).status_code, total()) == (403, 400)

    if ending == "expire":
        Call.objects.update(expires_at=timezone.now(), due_at=timezone.now())
        sweep.sweep()
    elif ending == "fail":
        AgentTool.objects.update(enabled=False)
        api.decide("approve", call)
    else:
        api.decide(ending, call)
        api.decide(ending, call)

    assert (api.read(call)["finished_at"] is not None, total()) == (True, 0)


def test_an_approved_call_is_counted_once_and_keeps_its_place(api, rule, refund, reviewers, paid):
    rule(total=DAILY, then="review")
    AgentTool.objects.update(approval="user")
    first, second = (api.call(refund, {"amount": amount}) for amount in (400, 200))
    assert (first["rules"], second["rules"]) == ([], ["large"])

    assert api.decide("approve", first).json()["status"] == "succeeded"
    api.decide("approve", second)
    assert reviewers[0].decide("approve", second).json()["status"] == "succeeded"
    assert (paid, total()) == ([400, 200], 600)


def test_a_retry_joins_the_call_that_a_total_holds(api, rule, refund, rita):
    rule(total=DAILY, then="review")

    first, again = (api.call(refund, {"amount": 600}) for _ in range(2))

    assert (first["status"], again["id"], total()) == ("awaiting_approval", first["id"], 600)


def test_a_correction_is_counted_in_place_of_the_first_amount(api, rule, refund, two_for_large, reviewers):
    rule("daily", total=DAILY, then="deny")
    call = api.call(refund, {"amount": 200})

    assert problem(reviewers[0].decide("approve", call, changes={"amount": 501})) == (403, "rule_denied")
    assert total() == 200
    reviewers[0].decide("approve", call, changes={"amount": 150})
    assert total() == 150
    reviewers[1].decide("deny", call)
    assert total() == 0


def test_a_job_is_counted_by_a_rule_that_came_while_it_was_queued(api, rule, refund, jobs, paid):
    first, second = (api.call(refund, {"amount": amount}, background=True) for amount in (400, 300))
    rule(total=DAILY, then="deny")

    jobs.run()

    assert (api.read(first)["status"], api.read(second)["error"]["code"]) == ("succeeded", "rule_denied")
    assert (paid, total()) == ([400], 400)


def test_a_new_limit_keeps_the_sum_and_a_watched_total_only_records(api, rule, refund):
    rule(total=DAILY, then="deny", watch=True)
    assert [api.call(refund, {"amount": 300})["rules"] for _ in range(2)] == [[], ["large"]]

    rule(total={**DAILY, "over": 700}, then="deny")

    assert [api.execute(refund, {"amount": amount}).status_code for amount in (101, 100)] == [403, 200]


def test_a_call_that_is_refused_for_its_quota_counts_nothing(api, rule, refund):
    AgentTool.objects.update(quota_calls=1)
    rule(total=DAILY, then="deny")

    assert [api.execute(refund, {"amount": 100}).status_code for _ in range(2)] == [200, 429]
    assert total() == 100


def test_a_count_that_fails_admits_nothing(api, rule, refund, paid, monkeypatch):
    def fail(*args, **kwargs):
        raise OperationalError("The database is away.")

    rule(total=DAILY, then="deny")
    monkeypatch.setattr(sums, "add", fail)

    assert (api.execute(refund, {"amount": 1}).status_code, paid, Call.objects.count()) == (503, [], 0)


def test_an_amount_too_large_to_count_makes_the_rule_apply(api, rule, refund):
    rule(total=DAILY, then="deny")

    assert problem(api.execute(refund, {"amount": "1e30"})) == (403, "rule_denied")


@pytest.mark.parametrize("key", ["k", None])
def test_a_request_that_is_overtaken_by_its_own_retry_gets_that_call(api, rule, refund, monkeypatch, key):
    def overtaken(draft):
        monkeypatch.setattr(submit, "_start", start)
        retries.append(api.call(refund, {"amount": 400}, key=key))
        return start(draft)

    AgentTool.objects.update(approval="user")
    rule(total=DAILY, then="deny")
    start, retries = submit._start, []
    monkeypatch.setattr(submit, "_start", overtaken)

    reply = api.execute(refund, {"amount": 400}, key=key)

    assert (reply.status_code, reply.json().get("id"), total()) == (202, retries[0]["id"], 400)


def test_a_full_sum_gives_back_only_what_it_took(api, rule, refund):
    rule(total=DAILY, then="review")
    api.call(refund, {"amount": 1})
    Sum.objects.update(units=2**62)

    api.decide("cancel", api.call(refund, {"amount": 400}))

    assert total() == 2**62


def test_a_job_that_a_total_holds_stays_a_job(rule, offer, ada, finance):
    report = offer(lambda: "done", id="report", background=True)
    rule(tools=["report"], total={"over": 0, "per": "day"}, then="review")

    assert report.execute(agent="support", user=ada).status == "awaiting_approval"
    assert Call.objects.get().background
