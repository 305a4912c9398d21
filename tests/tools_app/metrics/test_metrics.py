from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from tools_app import ToolError
from tools_app.calls.upkeep import marks, sweep, totals
from tools_app.models import Call, Worker

TOKEN = "the-metrics-token"


@pytest.fixture
def scrape(settings, rows):
    """Gives each sample's value by its name and its labels' values, these in the order of the labels' names."""
    settings.EXULU_METRICS_TOKEN = TOKEN

    def scrape():
        reply = Client().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
        assert reply.status_code == 200
        samples = (sample for family in text_string_to_metric_families(reply.text) for sample in family.samples)
        return {(each.name, *(value for _, value in sorted(each.labels.items()))): each.value for each in samples}

    return scrape


def ended(status, seconds, *, days_ago=1, tool_id="work"):
    end = timezone.now() - timedelta(days=days_ago)
    start = None if seconds is None else end - timedelta(seconds=seconds)
    Call.objects.create(tool_id=tool_id, status=status, started_at=start, finished_at=end)


@pytest.mark.parametrize("header", ["", "Bearer ", f"Bearer {TOKEN}"])
def test_there_is_no_page_until_a_token_is_set(client, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer é", f"Basic {TOKEN}", f"Bearer {TOKEN}x"])
def test_only_the_token_opens_it(client, settings, header):
    settings.EXULU_METRICS_TOKEN = TOKEN

    reply = client.get("/metrics", headers={"Authorization": header})

    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


def test_calls_count_by_tool_and_outcome(api, offer, scrape, monkeypatch):
    @offer
    def check(fine: bool):
        if not fine:
            raise ToolError("No.")

    for fine in True, True, False:
        api.call(check, {"fine": fine})
    assert scrape()["exulu_totals_lag_seconds",] > 0

    monkeypatch.setattr(marks, "LAG", timedelta())
    sweep.sweep()

    found = scrape()
    assert [found["exulu_calls_total", each, "check"] for each in ("succeeded", "failed", "denied")] == [2, 1, 0]
    assert found["exulu_totals_lag_seconds",] == 0


def test_durations_add_up_across_batches_and_leave_out_what_never_ran(scrape, monkeypatch):
    monkeypatch.setattr(totals, "BATCH", 2)
    for status, seconds in ("succeeded", 0.01), ("succeeded", 1), ("failed", 1), ("denied", None), ("failed", 4000):
        ended(status, seconds)
    ended("succeeded", 1)
    ended("succeeded", -5)  # By another machine's clock.

    for _ in range(4):
        sweep.sweep()

    found, name = scrape(), "exulu_call_duration_seconds"
    assert [found[f"{name}_bucket", le, "work"] for le in ("0.01", "0.5", "1.0", "1800.0", "+Inf")] == [2, 2, 5, 5, 6]
    assert (found[f"{name}_count", "work"], found[f"{name}_sum", "work"]) == (6, 4003.01)
    assert found["exulu_calls_total", "denied", "work"] == 1


def test_pruning_lowers_no_counter(scrape, settings, django_assert_num_queries):
    ended("succeeded", 1, days_ago=9, tool_id='odd"\\\nname')
    sweep.sweep()
    before = scrape()

    settings.EXULU_RETENTION_DAYS = 7
    assert sweep.sweep() == {"pruned": 1}

    with django_assert_num_queries(7):
        assert scrape() == before
    assert before["exulu_calls_total", "succeeded", 'odd"\\\nname'] == 1


def test_the_queue_ages_from_approval_and_workers_count_while_alive(api, offer, jobs, scrape):
    call = api.call(offer(lambda: "done", id="job", background=True, needs_approval=True))
    Call.objects.update(created_at=timezone.now() - timedelta(hours=5))
    for name, minutes in ("alive", 10), ("gone", -10):
        Worker.objects.create(name=name, alive_until=timezone.now() + timedelta(minutes=minutes))

    def gauges():
        found = scrape()
        counts = [found["exulu_unfinished_calls", status] for status in ("awaiting_approval", "queued")]
        return *counts, found["exulu_queue_age_seconds",]

    assert gauges() == (1, 0, 0)
    api.decide("approve", call)
    waiting, queued, age = gauges()
    assert (waiting, queued) == (0, 1)
    assert 0 < age < 3600
    jobs.run()
    assert gauges() == (0, 0, 0)
    assert scrape()["exulu_workers",] == 1
