"""What a step is refused for, apart from what any call is."""

from importlib import import_module
from urllib.parse import quote

import pytest
from django.apps import apps
from django.utils import timezone

from tests.support.waiting import wait_for
from tests.tools_app.steps.helpers import ended, statuses, step_of
from tools_app import ConfigParam, ToolContext
from tools_app.calls.checking import rate_limit
from tools_app.calls.running import stepping
from tools_app.calls.upkeep import sweep
from tools_app.models import Call


@pytest.fixture
def link(offer, variable):
    def link(ctx: ToolContext):
        return f"https://files.example/report?key={ctx.config['key']}"

    row = {"variables": {"key": variable("key", "sk-live-77").pk}}
    return offer(link, config=[ConfigParam("key", type="variable")], row=row)


@pytest.mark.parametrize(("spelled", "across_an_upgrade"), [(str, False), (quote, False), (str, True)])
def test_a_step_does_not_run_with_stars_in_place_of_a_secret(api, offer, link, work, ran, spelled, across_an_upgrade):
    work("refund", needs_approval=True), work("download")

    @offer(resumable=True)
    def fetch(ctx: ToolContext):
        url = ctx.step(link).result
        ctx.step("refund")
        return ctx.step("download", {"text": spelled(url)}).result

    call = api.call(fetch)
    if across_an_upgrade:
        Call.objects.update(stand_ins=None)
        import_module("tools_app.migrations.0017_stand_ins").note_stars_in_steps(apps, None)
    api.decide("approve", step_of(call))

    error = ended(api, call)["error"]
    assert (error["code"], "in which a secret was masked" in error["message"]) == ("step_failed", True)
    assert (ran, "sk-live-77" in str(Call.objects.values())) == (["refund"], False)


def test_the_stars_are_known_through_a_tool_that_passes_them_up(api, offer, link, work, ran):
    download = work("download")
    offer(lambda: link.execute(agent="support").result, id="ask_for_link")

    @offer(resumable=True)
    def fetch(ctx: ToolContext):
        return download.execute(agent="support", inputs={"text": ctx.step("ask_for_link").result}).result

    assert (api.call(fetch)["status"], ran) == ("failed", [])


def test_stars_that_a_step_has_written_itself_are_passed_on(api, offer, work):
    work("write"), work("mail")

    @offer(resumable=True)
    def letter(ctx: ToolContext):
        return ctx.step("mail", {"text": ctx.step("write", {"text": "***Dear***"}).result}).result

    assert api.call(letter)["result"] == "mail(write(***Dear***))"


def test_a_tool_that_makes_steps_for_ever_fails_at_the_limit(api, offer, work, ran, monkeypatch):
    monkeypatch.setattr(stepping, "MAX_STEPS", 5)
    work("look")

    @offer(resumable=True)
    def endless(ctx: ToolContext):
        while True:
            try:
                ctx.step("look")
            except Exception:
                continue

    assert (api.call(endless)["error"]["code"], len(ran)) == ("too_many_steps", 5)


def test_steps_count_towards_the_users_rate_and_wait_at_its_limit(api, offer, work, ran, jobs, settings, monkeypatch):
    settings.EXULU_RATE_LIMIT, settings.EXULU_REDIS_URL = 4, ""
    add = rate_limit._LocalCounts.add
    monkeypatch.setattr(rate_limit._LocalCounts, "add", lambda self, user, minute: add(self, user, 0))
    look = work("look")

    @offer(resumable=True)
    def many(ctx: ToolContext):
        return len([ctx.step(look) for _ in range(5)])

    call = api.call(many, wait=0)
    wait_for(Call.objects.filter(pk=call["id"], status="queued").exists)
    assert (statuses(call), api.execute(look).status_code) == (["succeeded"] * 3, 429)

    rate_limit._local().counts.clear()  # The next minute has come.
    Call.objects.filter(pk=call["id"]).update(not_before=timezone.now(), due_at=timezone.now())
    sweep.sweep()
    jobs.run()

    assert (api.read(call)["result"], len(ran)) == ("5", 5)
