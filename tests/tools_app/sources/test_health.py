"""A source's health is what its calls experience, and one that keeps failing is left alone for a moment."""

import json

import pytest
import yaml
from django.utils import timezone

from tests.support.api import problem
from tests.support.http_api import HttpApi
from tests.support.waiting import wait_for
from tests.tools_app.openapi.conftest import one
from tests.tools_app.sources.conftest import error_of
from tests.tools_app.steps.helpers import ended, tool_of
from tools_app.calls.running import dispatch, pool
from tools_app.models import AgentTool, Call, Source, SourceState
from tools_app.setup import manifest
from tools_app.setup.sources import recovering, syncing
from tools_app.sources import health


@pytest.fixture
def shop(transactional_db, support, variable, tmp_path):
    """An HTTP API with an uploaded document and the tools `shop_it` and `shop_get`. It answers `shop.status`."""
    with HttpApi() as service:
        service.status, service.key = 200, variable("shop_key", "sk-shop-12345")
        service.answer = lambda http: http.reply(service.status, {})
        document = one()
        document["paths"]["/things"]["get"] = {"operationId": "get"}
        (tmp_path / "api").write_text(json.dumps(document))
        source = {"document": "api", "url": service.url, "auth": {"type": "key", "variable": "shop_key"}}
        tools = {"shop_*": {"enabled": True, "approval": "never"}}
        text = yaml.safe_dump({"sources": {"shop": source}, "agents": {"support": {"tools": tools}}})
        manifest.apply(text, folder=tmp_path)
        yield service


@pytest.fixture
def notes(server, connect):
    """An MCP server with the tool `notes_save`. While `notes.is_locked`, it turns every request away."""
    server.is_locked = False
    server.admits = lambda http: not server.is_locked
    server.add("save")
    connect(server.address)
    return server


@pytest.fixture(autouse=True)
def long_pauses(monkeypatch):
    monkeypatch.setattr(health, "pause_seconds", lambda: 600)


def end_the_pause(source):
    health.of(source)._paused_until = 1


def stored():
    return SourceState.objects.get().health


def fail(client, tool, times=health.PAUSED_AFTER):
    for _ in range(times):
        assert client.call(tool)["status"] == "failed"


@pytest.mark.parametrize(("status", "words"), [(503, "server errors"), (401, "rejects our credential")])
def test_calls_set_the_health_both_ways_and_reading_a_document_does_not(shop, api, admin_client, status, words):
    shop.status = status
    fail(api, "shop_it", health.FAILING_AFTER)
    syncing.sync("shop")

    assert stored() == "failing"
    for page in ("/admin/", "/admin/tools_app/source/shop/overview/"):
        text = admin_client.get(page).text
        assert words in text
        assert (f"/variable/{shop.key.pk}/change/" in text) == (status == 401)

    shop.status = 200
    api.call("shop_it")

    assert stored() == "working"
    assert "Sources that need you" not in admin_client.get("/admin/").text


@pytest.mark.parametrize("status", [200, 503])
def test_a_call_makes_no_statement_for_a_health_that_stays(shop, api, statements, status):
    shop.status = status
    for _ in range(health.FAILING_AFTER):
        api.call("shop_it")
    statements.clear()

    api.call("shop_it")

    assert len([sql for sql in statements if "sourcestate" in sql]) == 1  # It finds the tool.


@pytest.mark.parametrize("status", [400, 403, 404, 422, 429, 500])
def test_one_users_bad_inputs_leave_it_healthy(shop, api, status):
    shop.status = status
    fail(api, "shop_it", health.PAUSED_AFTER + 1)
    assert stored() == "working"


def test_a_server_error_for_several_users_is_the_sources(shop, api, bob):
    shop.status = 500
    fail(api, "shop_it", 2)
    fail(api.of(bob), "shop_it", 1)
    assert stored() == "failing"


def test_an_agents_own_bad_key_leaves_it_healthy(shop, api, variable):
    AgentTool.objects.update(variables={"key": variable("other", "sk-other-12345").pk})
    shop.status = 401
    fail(api, "shop_it", health.PAUSED_AFTER + 1)
    assert stored() == "working"


@pytest.mark.parametrize("status", [401, 403])
def test_a_users_own_bad_key_leaves_it_healthy(server, connect, api, status):
    server.add("save", lambda request: request.http.reply(status, {}))
    connect(server.address, auth={"type": "user_key"})

    for number in range(health.PAUSED_AFTER + 1):
        assert api.request("PUT", "/connections/notes", json.dumps({"key": f"sk-bad-{number}-12345"})).status_code < 300
        assert api.call("notes_save", conversation=str(number))["status"] != "succeeded"
        wait_for(pool.is_idle)

    assert stored() == "working"


def test_a_source_that_keeps_failing_is_paused_and_then_tried_once(shop, api, bob):
    shop.status = 503
    fail(api, "shop_it")

    refused = api.execute("shop_it")
    assert (problem(refused), len(shop.received)) == ((503, "source_unavailable"), health.PAUSED_AFTER)
    assert "shop keeps failing" in refused.json()["detail"]
    assert int(refused["Retry-After"]) > 0

    fail(api.of(bob), "shop_it", 1)  # One user's failures shut nobody else out.
    assert problem(api.of(bob).execute("shop_it")) == (503, "source_unavailable")

    end_the_pause("shop")
    fail(api, "shop_it", 1)
    assert api.execute("shop_it").status_code == 503

    end_the_pause("shop")
    shop.status = 200
    assert [api.call("shop_it")["status"] for _ in range(2)] == ["succeeded"] * 2


@pytest.mark.parametrize("status", [401, 500, 504])
def test_one_broken_operation_shuts_no_other_out(shop, api, bob, status):
    shop.status = status
    fail(api, "shop_it", health.PAUSED_AFTER - 1)
    fail(api.of(bob), "shop_it", 1)
    assert problem(api.execute("shop_it")) == (503, "source_unavailable")

    fail(api, "shop_get", 1)

    assert problem(api.execute("shop_get")) == (503, "source_unavailable")


def test_one_users_redirects_that_we_do_not_follow_leave_it_healthy(shop, api):
    shop.answer = lambda http: http.reply(302, b"", {"Location": "http://127.0.0.1:1/download"})
    fail(api, "shop_get", health.PAUSED_AFTER + 1)
    assert stored() == "working"


def test_a_tools_own_error_is_an_answer(notes, api):
    notes.is_locked = True
    fail(api, "notes_save", health.FAILING_AFTER)
    notes.is_locked = False
    notes.add("save", lambda request: {"isError": True, "content": [{"type": "text", "text": "No such note."}]})

    assert error_of(api.call("notes_save")) == "tool_error"
    assert stored() == "working"


def test_a_corrected_key_is_checked_on_saving_and_ends_the_pause(server, connect, variable, api, admin_client):
    key = variable("key", "sk-old-12345")
    server.add("save")
    connect(server.address, auth={"type": "key", "variable": "key"})
    server.admits = lambda http: http.headers["Authorization"] == "Bearer sk-new-12345"
    fail(api, "notes_save")
    assert stored() == "failing"

    url = f"/admin/tools_app/variable/{key.pk}/change/"
    form = admin_client.get(url).context["adminform"].form
    sent = {field.name: field.value() for field in form if field.value() is not None}
    assert admin_client.post(url, {**sent, "new_value": "sk-new-12345"}).status_code == 302

    wait_for(lambda: stored() == "working" and not SourceState.objects.get().is_syncing)
    assert api.call("notes_save")["result"] == "done"


def test_a_new_key_for_an_api_is_untried_until_a_call(shop, api):
    shop.status = 401
    fail(api, "shop_it")

    shop.key.value, shop.status = "sk-new-12345", 200
    shop.key.save()
    syncing.sync("shop")

    assert stored() == "unknown"
    assert api.call("shop_it")["status"] == "succeeded"
    assert stored() == "working"


def test_an_mcp_server_that_is_back_turns_healthy_with_no_call(notes, api):
    notes.interferes = lambda http, message: http.reply(503, b"") or True
    for user in range(health.FAILING_AFTER):
        health.of("notes").note(health.Failure(health.CallProblem.UNAVAILABLE), user, "notes_save")

    assert syncing.due() == ["notes"]
    assert syncing.sync("notes").health == "failing"
    notes.interferes = lambda http, message: False
    assert syncing.due() == ["notes"]
    assert syncing.sync("notes").health == "working"


def test_a_sync_whose_process_has_ended_does_not_put_off_recovery_for_an_hour(notes):
    later = timezone.now() + syncing.AFTER_A_FAILURE
    for user in range(health.FAILING_AFTER):
        health.of("notes").note(health.Failure(health.CallProblem.UNAVAILABLE), user, "notes_save")

    SourceState.objects.update(syncing_until=later)
    assert syncing.due() == []  # It couldn't begin now, and its turn would be used up.

    SourceState.objects.update(syncing_until=timezone.now(), next_sync_at=later)
    assert syncing.due() == ["notes"]
    assert syncing.due() == []


def test_an_api_that_is_back_turns_healthy_with_no_call(shop, api):
    shop.status = 503
    fail(api, "shop_it")
    recovering.try_failing_apis()
    assert stored() == "failing"

    shop.status = 404
    recovering.try_failing_apis()
    recovering.try_failing_apis()

    probes = shop.received[health.PAUSED_AFTER :]
    assert [(each.method, each.path, each.headers["Authorization"]) for each in probes] == [("HEAD", "/", None)] * 2
    assert (stored(), api.execute("shop_it").status_code) == ("working", 200)


def test_an_api_that_was_out_of_reach_for_a_moment_turns_healthy_with_no_call(shop):
    health.of("shop").mark_failing(health.CallProblem.UNAVAILABLE)
    recovering.try_failing_apis()
    assert stored() == "working"


@pytest.mark.parametrize(("status", "key"), [(503, "sk-shop-12345"), (401, "sk-shop-12345"), (200, "sk-two\nlines")])
def test_an_api_whose_address_answers_while_its_calls_fail_stays_failing(shop, api, status, key):
    shop.status, shop.key.value = status, key
    shop.key.save()
    fail(api, "shop_it", health.FAILING_AFTER)

    shop.status = 404
    recovering.try_failing_apis()

    assert stored() == "failing"


def test_a_server_that_lists_its_tools_and_fails_their_calls_stays_failing(server, connect, api):
    server.add("save", lambda request: None)
    connect(server.address)
    fail(api, "notes_save", health.FAILING_AFTER)
    assert syncing.sync("notes").health == "failing"


def resend(jobs):
    """What the sweeper and a worker do when the calls' time has come."""
    wait_for(pool.is_idle)
    Call.objects.update(not_before=timezone.now())
    for call in Call.objects.filter(status="queued").order_by("-depth"):
        dispatch.publish(call)
    jobs.run()


@pytest.mark.parametrize("way", ["job", "approved", "step"])
def test_a_call_that_can_wait_outlasts_the_outage_and_runs_once(notes, api, jobs, offer, way):
    notes.is_locked = True
    fail(api, "notes_save")
    if way == "job":
        call = api.call("notes_save", background=True)
    elif way == "step":
        call = api.call(offer(tool_of("file_it", lambda ctx: ctx.step("notes_save").result)), wait=0)
    else:
        AgentTool.objects.update(approval="user")
        call = api.call("notes_save")
        api.decide("approve", call, wait=0)
    wait_for(lambda: jobs)
    asked = len(notes.methods)

    resend(jobs)
    assert (api.read(call)["status"], len(notes.methods)) == ("queued", asked)

    end_the_pause("notes")
    resend(jobs)
    assert len(notes.methods) > asked
    assert (api.read(call)["status"], notes.calls) == ("queued", [])

    end_the_pause("notes")
    notes.is_locked = False
    resend(jobs)
    assert (ended(api, call)["result"], len(notes.calls)) == ("done", 1)


def test_a_job_that_may_have_happened_is_never_sent_again(server, connect, api, jobs):
    server.add("pay", lambda request: None)
    connect(server.address)
    fail(api, "notes_pay")
    job = api.call("notes_pay", background=True)

    end_the_pause("notes")
    resend(jobs)

    assert (error_of(api.read(job)), len(server.calls)) == ("outcome_unknown", health.PAUSED_AFTER + 1)


def test_deleting_a_source_ends_its_waiting_calls_and_wakes_their_parents(notes, api, jobs, offer):
    job = api.call("notes_save", background=True)
    AgentTool.objects.update(approval="user")
    waiting = api.call("notes_save", conversation="another")
    parent = api.call(offer(tool_of("file_it", lambda ctx: ctx.step("notes_save"))))

    Source.objects.get().delete()

    assert [api.read(each)["status"] for each in (job, waiting)] == ["cancelled"] * 2
    assert error_of(ended(api, parent)) == "step_failed"
    assert notes.calls == []
