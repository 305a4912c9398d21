from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django.utils import timezone

from tests.tools_app.usage.conftest import PAGE, ended
from tools_app.calls.upkeep import marks, sweep, totals
from tools_app.calls.usage import ended as counter
from tools_app.models import Call, DailyTotal, UsageTotal


def figures(page):
    whole = page["whole"]
    return whole.calls, whole.failures, dict(page["failures"]), whole.time, whole.size


@pytest.mark.parametrize("scope", [{"tool_id": "work"}, {"agent_id": "support"}])
def test_the_figures_are_the_same_before_counting_and_once_the_calls_are_deleted(usage, settings, scope):
    ended(17, days_ago=9, result="x" * 100)
    ended(days_ago=9, seconds=4, result="x" * 5000, shaping={"max_chars": 900})
    ended(2, days_ago=9, seconds=30, status="failed", error_code="timeout")
    ended(days_ago=0, result="", items=["y" * 896])
    ended(days_ago=40, seconds=999)
    ended(tool_id="other", agent_id="sales", seconds=999)
    expected = (21, 2, {"timeout": 2}, (timedelta(seconds=1), timedelta(seconds=30)), (100, 900))
    assert figures(usage(**scope)) == expected

    settings.EXULU_RETENTION_DAYS = 7
    sweep.sweep()

    assert Call.objects.count() == 2
    assert figures(usage(**scope)) == expected


def test_a_wait_for_a_person_is_no_part_of_the_time(usage):
    start = timezone.now() - timedelta(days=1)
    moves = [(-500, "awaiting_approval"), (0, "running"), (1, "awaiting_authorization"), (601, "running")]
    timeline = [[(start + timedelta(seconds=at)).isoformat(), status, ""] for at, status in moves]
    end = start + timedelta(seconds=603)
    Call.objects.create(
        tool_id="work", status="succeeded", version=4, timeline=timeline, started_at=start, finished_at=end
    )

    assert usage(tool_id="work")["whole"].time.median == timedelta(seconds=3)


def test_totals_of_an_earlier_release_stay_whole_and_count_once(usage, root):
    ended(5, days_ago=3)
    totals.roll_up()
    Call.objects.filter(pk__in=list(Call.objects.values_list("pk", flat=True)[:3])).delete()

    sweep.sweep()

    assert DailyTotal.objects.get().calls == 5
    assert [usage(**scope)["whole"].calls for scope in ({}, {"tool_id": "work"}, {"agent_id": "support"})] == [5, 5, 2]
    assert "deleted before usage was counted (3)" in root.get(PAGE, {"tool_id": "work"}).text


def test_a_call_is_kept_until_its_usage_is_counted(usage, root, settings, monkeypatch):
    settings.EXULU_RETENTION_DAYS = 7
    monkeypatch.setattr(counter, "BATCH", 2)
    for _ in range(7):
        ended(days_ago=9)

    assert [sweep.sweep()["pruned"] for _ in range(2)] == [2, 2]
    assert "still being counted" in root.get(PAGE).text
    sweep.sweep()
    assert usage(agent_id="support")["whole"].calls == 7


def test_the_lag_in_the_metrics_includes_the_totals_of_usage(db):
    ended()
    totals.roll_up()
    assert marks.next_to_count() is not None

    counter.roll_up()
    assert marks.next_to_count() is None


def test_several_sweepers_count_each_call_once(transactional_db, monkeypatch):
    monkeypatch.setattr(counter, "BATCH", 3)
    for _ in range(30):
        ended()

    def sweeper(_):
        while counter.roll_up():
            pass
        connections.close_all()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(sweeper, range(4)))

    assert UsageTotal.objects.get(measure="outcome").count == 30


@pytest.mark.parametrize("days", [30, 365])
def test_each_bar_links_to_the_calls_that_it_counts(usage, root, days):
    ended(2, days_ago=0)
    ended(3, days_ago=days - 1)
    ended(agent_id="sales")
    since = timezone.localdate() - timedelta(days=days - 1)

    bars = usage(tool_id="work", agent_id="support", since=since)["plots"]["calls"].bars

    assert len(bars) <= 31
    assert [(bar.values[0], len(root.get(bar.url).context["rows"])) for bar in bars if bar.url] == [("3", 3), ("2", 2)]


def test_tools_that_are_on_and_unused_are_named(usage, api, offer):
    for name in "work", "idle", "misused":
        offer(lambda: "", id=name)
    offer(lambda: "", id="off", row={"enabled": False})
    api.call(offer(lambda: "", id="waits", needs_approval=True))
    api.execute("misused", {"what": 1})
    ended()
    ended(tool_id="idle", days_ago=40)

    for scope in {}, {"agent_id": "support"}, {"tool_id": "idle"}:
        assert [line.scope.tool_id for line in usage(**scope)["unused"]["shown"]] == ["idle"]


@pytest.mark.parametrize(
    "query", ["since=soon", "since=1970-01-01&until=1970-01-02", "since=2001-01-01", "since=9000-01-01", "tool_id=%00"]
)
def test_a_bad_choice_gets_an_error(root, query):
    page = root.get(f"{PAGE}?{query}")

    assert "errorlist" in page.text
    assert "whole" not in page.context


def test_it_needs_the_permission_to_view_calls_and_links_only_to_what_one_may_open(staff, api, offer):
    @offer
    def find(name: str): ...

    api.execute("find", {})

    assert staff("view_agenttool", "view_refusedcall", name="other").get(PAGE).status_code == 403
    page = staff("view_call").get(PAGE).text
    assert "<strong>name</strong>" in page
    assert "/agenttool/" not in page
    assert "/refusedcall/" not in page
