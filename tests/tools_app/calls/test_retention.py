from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core import checks
from django.db import connections
from django.db.models import Sum
from django.utils import timezone
from oauth2_provider.models import AccessToken, Grant, RefreshToken

from tools_app import ExuluConfig
from tools_app.calls.upkeep import retention, sweep, totals
from tools_app.models import Call, OutcomeTotal, Progress, RefusedCall
from tools_app.people import tokens


@pytest.fixture(autouse=True)
def a_week(settings, monkeypatch, rows):
    settings.EXULU_RETENTION_DAYS = 7
    monkeypatch.setattr(retention, "_resting_until", {})


def ago(days):
    return timezone.now() - timedelta(days=days)


def ended(days_ago, **fields):
    return Call.objects.create(tool_id="work", status="succeeded", finished_at=ago(days_ago), **fields)


def waiting(**fields):
    return Call.objects.create(status="awaiting_approval", created_at=ago(30), due_at=ago(-1), **fields)


def test_nothing_is_pruned_unless_asked(settings):
    settings.EXULU_RETENTION_DAYS = ExuluConfig().retention_days
    call = ended(4000)

    sweep.sweep()

    assert Call.objects.get() == call


def test_an_old_call_goes_with_its_progress_and_frees_its_idempotency_key(api, offer):
    @offer
    def steps():
        yield "one"
        yield "two"

    first = api.call(steps, key="once")
    assert Progress.objects.exists()
    Call.objects.update(finished_at=ago(8))
    kept = {ended(6, created_at=ago(30)), waiting()}

    assert sweep.sweep() == {"pruned": 1}

    assert set(Call.objects.all()) == kept
    assert not Progress.objects.exists()
    assert api.get(f"/calls/{first['id']}").status_code == 404
    assert api.call(steps, key="once")["id"] != first["id"]


def test_a_call_stays_until_it_is_counted(monkeypatch):
    monkeypatch.setattr(totals, "BATCH", 2)
    for _ in range(5):
        ended(9)

    assert [sweep.sweep()["pruned"] for _ in range(4)] == [2, 2, 1, 0]
    assert OutcomeTotal.objects.get().calls == 5


def test_a_child_stays_until_its_parent_ends():
    parent = waiting()
    ended(9, parent=parent)

    assert sweep.sweep() == {}
    Call.objects.filter(pk=parent.pk).update(status="cancelled", finished_at=timezone.now(), due_at=None)
    assert sweep.sweep() == {"pruned": 1}


def test_a_call_whose_parent_is_gone_still_has_its_page(admin_client):
    child = ended(1, parent=ended(9))

    assert sweep.sweep() == {"pruned": 1}

    assert admin_client.get(f"/admin/tools_app/call/{child.pk}/change/", follow=True).status_code == 200


def test_a_batch_is_bounded_in_calls_and_in_progress_events(monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 3)
    monkeypatch.setattr(retention, "BATCHES_IN_A_SWEEP", 1)
    for events in retention.EVENTS_IN_A_BATCH + 1, 0, 0, 0, 0:
        ended(9, progress_count=events)

    assert [sweep.sweep()["pruned"] for _ in range(3)] == [1, 3, 1]


def test_several_sweepers_count_and_prune_each_call_once(transactional_db, monkeypatch):
    monkeypatch.setattr(totals, "BATCH", 5)
    monkeypatch.setattr(retention, "BATCH", 3)
    for _ in range(40):
        ended(9)

    def sweeper(_):
        pruned = sum(sweep.sweep()["pruned"] for _ in range(10))
        connections.close_all()
        return pruned

    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(sweeper, range(3))) == 40

    assert OutcomeTotal.objects.aggregate(all=Sum("calls")) == {"all": 40}


def test_old_refusals_and_dead_tokens_go_but_a_token_that_can_be_refreshed_stays(ada, shop):
    _, *kept = (tokens.find(tokens.issue(ada, days=days)) for days in (-9, -9, -1, 1))
    RefreshToken.objects.create(user=ada, application=shop, token="again", access_token=kept[0])
    Grant.objects.create(user=ada, application=shop, code="code", expires=ago(9))
    _, recent = (RefusedCall.objects.create(created_at=ago(days)) for days in (9, 1))

    sweep.sweep()

    assert set(AccessToken.objects.all()) == set(kept)
    assert not Grant.objects.exists()
    assert RefusedCall.objects.get() == recent


@pytest.mark.parametrize("days", [0, -1, "7", True, 10**9])
def test_a_period_that_makes_no_sense_fails_the_checks(settings, days):
    settings.EXULU_RETENTION_DAYS = days

    assert "tools_app.E006" in [message.id for message in checks.run_checks()]
