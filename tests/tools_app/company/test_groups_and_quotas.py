from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from tests.support.api import Api, problem
from tools_app import Refusal
from tools_app.calls.checking import sums
from tools_app.calls.upkeep import sweep
from tools_app.models import AgentTool, Call, RefusedCall, Sum
from tools_app.setup import manifest


def pay(amount: int = 1) -> str:
    """Pays an invoice."""
    return f"paid {amount}"


def listed(api, **query):
    return [tool["id"] for tool in api.get("/agents/support/tools", **query).json()["results"]]


def test_somebody_outside_the_groups_cannot_tell_the_tool_from_none(api, offer, rita, finance):
    tool = offer(pay, row={"groups": [finance.pk]})
    assert listed(api) == listed(api, q="pay invoice") == []
    hidden, absent = api.execute(tool), api.execute("pax")
    assert problem(hidden) == (404, "not_found")
    assert hidden.json()["detail"] == absent.json()["detail"].replace("pax", "pay")
    assert "none of the groups" in RefusedCall.objects.get(tool_id="pay").reason

    member = api.of(rita)
    assert listed(member) == listed(member, q="pay invoice") == ["pay"]
    assert member.call(tool)["result"] == "paid 1"


def test_any_one_of_the_groups_will_do(api, offer, ada, finance):
    ada.groups.add(*(Group.objects.create(name=f"team {number}") for number in range(12)))
    tool = offer(pay, row={"groups": [finance.pk, Group.objects.get(name="team 10").pk]})
    assert api.call(tool)["status"] == "succeeded"


def test_python_code_that_acts_for_a_user_is_limited_too(offer, ada, finance):
    tool = offer(pay, row={"groups": [finance.pk]})
    with pytest.raises(Refusal, match="No tool 'pay'"):
        tool.execute(agent="support", user=ada)
    assert tool.execute(agent="support").result == "paid 1"


def test_a_waiting_call_does_not_run_once_its_user_has_left_the_group(api, offer, rita, finance):
    member = api.of(rita)
    call = member.call(offer(pay, needs_approval=True, row={"groups": [finance.pk]}))
    rita.groups.clear()
    ended = member.decide("approve", call).json()
    assert (ended["status"], ended["error"]["code"], ended["started_at"]) == ("failed", "not_allowed", None)


def test_deleting_the_last_group_opens_nothing_here_or_where_the_export_is_applied(api, offer, finance):
    tool = offer(pay, row={"groups": [finance.pk]})
    finance.delete()
    assert problem(api.execute(tool)) == (404, "not_found")
    manifest.apply(manifest.export())
    assert problem(api.execute(tool)) == (404, "not_found")


def test_past_the_quota_the_model_is_told_when_it_renews(api, offer, bob, settings):
    settings.TIME_ZONE = "UTC"
    tool = offer(pay, row={"quota_calls": 2, "quota_per": "month"})
    assert [api.call(tool)["status"] for _ in range(2)] == ["succeeded"] * 2
    reply = api.execute(tool)
    renewal = sums.end_of("month", timezone.now())
    assert problem(reply) == (429, "quota_exceeded")
    assert (
        f"2 calls a month for this tool is used up. It renews at {renewal:%Y-%m}-01 00:00 UTC"
        in reply.json()["model_output"]
    )
    assert abs(int(reply.headers["Retry-After"]) - (renewal - timezone.now()).total_seconds()) < 60
    assert (Call.objects.count(), RefusedCall.objects.get().code) == (2, "quota_exceeded")
    assert api.of(bob).call(tool)["status"] == "succeeded"


def test_repeats_joined_calls_refusals_and_the_second_check_count_nothing(api, offer):
    tool = offer(pay, needs_approval=True, row={"quota_calls": 2})
    assert problem(api.execute(tool, {"amount": "much"})) == (422, "invalid_inputs")
    joined, keyed = api.call(tool), api.call(tool, {"amount": 2}, key="k")
    assert (api.call(tool)["id"], api.call(tool, {"amount": 2}, key="k")["id"]) == (joined["id"], keyed["id"])
    assert problem(api.execute(tool, {"amount": 3})) == (429, "quota_exceeded")
    assert [api.decide("approve", call).json()["result"] for call in (joined, keyed)] == ["paid 1", "paid 2"]
    assert Sum.objects.get().units == 2


def test_each_of_an_applications_users_has_a_quota_of_their_own(transactional_db, offer, shop):
    tool = offer(pay, row={"quota_calls": 1})
    clients = [Api.of_application(shop, name) for name in ("ann", "ann", "ben")]
    assert [each.execute(tool).status_code for each in clients] == [200, 429, 200]


def test_the_quota_renews_and_old_counts_are_swept(api, offer):
    tool = offer(pay, row={"quota_calls": 1, "quota_per": "hour"})
    api.call(tool)
    Sum.objects.update(expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert api.call(tool)["status"] == "succeeded"
    sweep.sweep()
    assert Sum.objects.get().expires_at > timezone.now()


@pytest.mark.parametrize(
    ("zone", "per", "moment", "end"),
    [
        ("UTC", "month", "2027-01-31T23:59+00:00", "2027-02-01T00:00+00:00"),
        ("UTC", "month", "2027-12-01T00:00+00:00", "2028-01-01T00:00+00:00"),
        ("Asia/Kolkata", "hour", "2027-01-01T10:10+05:30", "2027-01-01T11:00+05:30"),
        ("Europe/Berlin", "day", "2027-03-28T01:00+01:00", "2027-03-29T00:00+02:00"),
        ("Europe/Berlin", "hour", "2027-10-31T02:30+02:00", "2027-10-31T02:00+01:00"),
        ("Europe/Berlin", "hour", "2027-10-31T02:30+01:00", "2027-10-31T03:00+01:00"),
    ],
)
def test_periods_follow_the_projects_clock(settings, zone, per, moment, end):
    settings.TIME_ZONE = zone
    with timezone.override(ZoneInfo("Pacific/Auckland")):
        assert sums.end_of(per, datetime.fromisoformat(moment)) == datetime.fromisoformat(end)


def test_groups_cost_no_statement_and_a_quota_one(api, offer, ada, finance, statements):
    tool = offer(pay)
    ada.groups.add(finance)

    def made(**row):
        AgentTool.objects.update(**row)
        statements.clear()
        assert api.call(tool)["status"] == "succeeded"
        return len([sql for sql in statements if not sql.startswith("BEGIN")])

    plain = made(enabled=True)
    assert (made(groups=[finance.pk]), made(quota_calls=9)) == (plain, plain + 1)


def test_a_manifest_sets_exports_and_removes_both(offer):
    offer(pay)
    text = "agents: {support: {tools: {pay: %s}}}"
    changes = manifest.apply(text % "{groups: [finance], quota: {calls: '20', per: Hour}}")
    assert '~ agents.support.tools.pay.groups: [] -> ["finance"]' in changes
    row = AgentTool.objects.get()
    assert (row.groups, row.quota_in_words) == ([Group.objects.get(name="finance").pk], "20 calls an hour")
    assert manifest.apply(manifest.export()) == []
    manifest.apply(text % "{groups: [], quota: null}")
    assert AgentTool.objects.values_list("groups", "quota_calls").get() == ([], None)


@pytest.mark.parametrize(
    ("quota", "words"),
    [
        ("20", "both `calls` and `per`"),
        ("{calls: 20}", "both `calls` and `per`"),
        ("{calls: 0, per: day}", "from 1 up"),
        ("{calls: 1.5, per: day}", "from 1 up"),
        ("{calls: 99999999999999999999, per: day}", "less than or equal"),
        ("{calls: 5, per: week}", "hour, day, month"),
    ],
)
def test_a_bad_quota_is_named(offer, quota, words):
    offer(pay)
    with pytest.raises(manifest.ManifestError, match=words):
        manifest.apply(f"agents: {{support: {{tools: {{pay: {{quota: {quota}}}}}}}}}")


@pytest.mark.parametrize(
    ("meanwhile", "status"), [("null", 200), ("{calls: 1, per: month}", 200), ("{calls: 5, per: day}", 429)]
)
def test_a_quota_counts_anew_once_it_was_cleared_or_had_another_period(api, offer, meanwhile, status):
    tool = offer(pay, row={"quota_calls": 1, "quota_per": "day"})
    api.call(tool)

    for quota in meanwhile, "{calls: 1, per: day}":
        manifest.apply("agents: {support: {tools: {pay: {enabled: true, quota: %s}}}}" % quota)  # noqa: UP031

    assert api.execute(tool).status_code == status
