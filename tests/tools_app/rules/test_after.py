from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.api import Api
from tests.tools_app.steps.helpers import ended, waits_at
from tools_app import ToolContext
from tools_app.models import AgentTool, Call


@pytest.fixture(autouse=True)
def _after_reading(rule, refund, offer):
    offer(lambda: "A page.", id="inbox_read")
    rule(after=["inbox_*"], then="ask")


def is_held(api, **options):
    call = api.call("refund", {"amount": 1}, **options)
    if call["action"]:
        api.decide("cancel", call)
    return call["status"] == "awaiting_approval"


def test_it_applies_to_the_same_user_in_the_same_conversation(api, bob):
    assert not is_held(api, conversation="c")
    api.call("inbox_read", conversation="c")
    long_ago = timezone.now() - timedelta(days=3)
    Call.objects.update(created_at=long_ago, started_at=long_ago, finished_at=long_ago)

    assert is_held(api, conversation="c")
    assert not is_held(api, conversation="d")
    assert not is_held(Api.of(bob), conversation="c")


def test_without_a_conversation_it_looks_an_hour_back(api):
    api.call("inbox_read", conversation="c")
    assert is_held(api)

    earlier = timezone.now() - timedelta(minutes=61)
    Call.objects.update(created_at=earlier, started_at=earlier, finished_at=earlier)
    assert not is_held(api)


def test_a_call_counts_from_when_it_ran(api):
    AgentTool.objects.filter(tool_id="inbox_read").update(approval="user")
    reading = api.call("inbox_read")
    Call.objects.update(created_at=timezone.now() - timedelta(hours=5))
    assert not is_held(api)

    api.decide("approve", reading)

    assert is_held(api)


def test_a_step_counts_and_is_held_but_its_parent_is_not_stopped_by_it(api, offer, rule, paid):
    @offer(resumable=True)
    def close(ctx: ToolContext):
        ctx.step("inbox_read")
        return ctx.step("refund", {"amount": 5}).result

    rule("parents", tools=["close"], after=["inbox_read"], then="deny")
    call = waits_at(api, api.call(close, conversation="c"), 2)

    api.decide("approve", {"id": call["action"]["call"]})

    assert (ended(api, call)["result"], paid) == ("Refunded 5.", [5])


def test_a_denied_step_fails_with_the_reason(api, offer, rule):
    @offer(resumable=True)
    def close(ctx: ToolContext):
        return ctx.step("refund", {"amount": 5}).result

    rule(then="deny", reason="No refunds today.")

    call = ended(api, api.call(close))

    assert "No refunds today." in call["model_output"]
    assert Call.objects.filter(step=1).values_list("error_code", "rules").get() == ("rule_denied", ["large"])
