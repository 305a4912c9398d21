from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.waiting import wait_for
from tests.tools_app.usage.conftest import PAGE
from tools_app.admin.usage import reading
from tools_app.audit import erasure
from tools_app.calls.upkeep import sweep
from tools_app.models import AgentTool, Call, UsageTotal


@pytest.fixture
def decided(api, paid, rita):
    AgentTool.objects.update(approval="reviewer")

    def decided(decision, *, after=timedelta(), **body):
        call = api.call("pay")
        asked_at = (timezone.now() - after).isoformat()
        Call.objects.filter(pk=call["id"]).update(timeline=[[asked_at, "awaiting_approval", ""]])
        reply = api.of(rita).decide(decision, call, **body)
        assert reply.status_code < 300, reply.text
        wait_for(lambda: not Call.objects.unfinished().exists())

    return decided


def who(page):
    return [(each["label"], each["approved"], each["denied"]) for each in page["approvers"]]


def test_approvals_count_with_their_waits_and_who_decided(usage, root, api, decided, count_all):
    decided("approve", after=timedelta(minutes=10))
    decided("approve", after=timedelta(minutes=10))
    decided("deny", after=timedelta(hours=5))
    Call.objects.filter(pk=api.call("pay")["id"]).update(due_at=timezone.now(), expires_at=timezone.now())
    sweep.sweep()
    count_all()

    page = usage(tool_id="pay")

    assert page["whole"].answers == {"approved": 2, "corrected": 0, "denied": 1, "expired": 1}
    assert [wait // timedelta(minutes=5) for wait in page["whole"].wait] == [2, 60]
    assert who(page) == [("rita", 2, 1)]
    assert len(root.get(page["plots"]["approvals"].bars[-1].url).context["rows"]) == 4


@pytest.mark.parametrize("last", [{"decision": "deny"}, {"decision": "approve", "changes": {"amount": 2}}])
def test_a_tool_is_pointed_out_until_somebody_denies_or_corrects_a_call(root, decided, monkeypatch, last):
    AgentTool.objects.update(editable=["amount"])
    monkeypatch.setattr(reading, "ENOUGH_APPROVALS", 2)
    seen = []
    for decision in {"decision": "approve"}, {"decision": "approve"}, last:
        decided(**decision)
        seen.append("is always approved" in root.get(PAGE).text)

    assert seen == [False, True, False]


def test_an_erased_approver_s_decisions_stay_as_nobody_s(usage, decided, rita, count_all):
    decided("approve")
    count_all()
    decided("deny")

    erasure.erase(erasure.Person.of(rita))
    count_all()

    assert who(usage(tool_id="pay")) == [("Deleted users", 1, 1)]
    assert set(UsageTotal.objects.filter(measure__endswith="_by").values_list("key", flat=True)) == {""}


def test_an_application_s_users_count_together(usage, api, shop, paid):
    for name in "one", "two":
        theirs = api.of_application(shop, name)
        theirs.decide("deny", theirs.call("pay"))

    assert who(usage()) == [("Applications' own users", 0, 2)]
