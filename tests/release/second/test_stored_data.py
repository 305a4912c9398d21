"""An installation that the second release wrote (see record.py) is whole after an upgrade, and its work goes on.

The tests share one installation. What it says of its past is read once, before any test changes it.
"""

import json
import shutil
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from tests.release import installation
from tests.release.browser import sign_in
from tests.release.second import surroundings
from tests.release.second.surroundings import Surroundings, audit_of, call_by_mcp, history_of, timeline_of
from tests.release.test_stored_data import without_additions
from tests.support.deployment import Deployment, wait_until_final
from tests.support.environment import DATABASE
from tests.support.servers import Redis
from tests.support.waiting import wait_for

BANK = {"bank_key": "the-bank-key"}


@pytest.fixture(scope="module")
def upgraded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    shutil.copy(surroundings.TOOLS, folder)
    with ExitStack() as stack:
        around = Surroundings(stack, folder)
        env = around.environment | {"EXULU_TOOL_MODULES": surroundings.TOOLS.stem, "EXULU_HEARTBEAT_SECONDS": 2}
        redis = None
        if DATABASE == "postgresql":
            redis = stack.enter_context(Redis())
            env |= {"DATABASE_URL": request.getfixturevalue("postgres").create_database(), "REDIS_URL": redis.url}
        site = stack.enter_context(closing(Deployment(folder, env, redis=redis)))
        then = installation.restore(site, surroundings.STORED, **around.addresses)
        site.manage("migrate")
        site.serve()
        yield SimpleNamespace(site=site, around=around, then=then, now=read_the_past(site, then))


def read_the_past(site, then):
    root = sign_in(site, "root")
    ada = site.client(then["tokens"]["ada"])
    calls = {}
    for name, stored in then["calls"].items():
        call_id = stored["reply"]["id"]
        calls[name] = {"reply": ada.get(f"/api/v1/calls/{call_id}").json(), "timeline": timeline_of(root, call_id)}
    history = {page: history_of(root, page) for page in then["history"]}
    return {"calls": calls, "history": history, "audit": audit_of(site)}


@pytest.fixture
def api(upgraded):
    """Makes a client with a token that the release issued."""
    return lambda name: upgraded.site.client(upgraded.then["tokens"][name])


@pytest.fixture
def ids(upgraded):
    return {name: stored["reply"]["id"] for name, stored in upgraded.then["calls"].items()}


@pytest.fixture
def runs(upgraded):
    """Gives what the tool noted each time that it ran for a call, since the upgrade."""

    def runs(call_id):
        lines = map(json.loads, (upgraded.site.folder / "ledger.jsonl").read_text().splitlines())
        return [line for line in lines if line.pop("call") == call_id]

    return runs


def approve(client, call_id):
    return client.post(f"/api/v1/calls/{call_id}/approve", json={})


def execute(client, tool, inputs, agent="support"):
    return client.post(f"/api/v1/agents/{agent}/tools/{tool}/execute", json={"inputs": inputs}).json()


def test_every_call_and_its_timeline_read_as_they_did(upgraded):
    then = upgraded.then["calls"]

    assert without_additions(upgraded.now["calls"], then) == then


def test_the_history_pages_say_what_they_said(upgraded):
    for page, then in upgraded.then["history"].items():
        now = upgraded.now["history"][page]

        assert now[-len(then) :] == then, page  # The upgrade may have added changes, which come first.


def test_the_audit_export_begins_with_all_that_it_had(upgraded):
    then = upgraded.then["audit"]

    now = [without_additions(*pair) for pair in zip(upgraded.now["audit"], then, strict=False)]

    assert now == then
    assert {each["type"] for each in then} == {"call", "refusal", "change", "export", "erasure"}


def test_the_old_manifest_changes_nothing(upgraded):
    (upgraded.site.folder / "old.yaml").write_text(upgraded.then["manifest"])
    (upgraded.site.folder / "shop.yaml").write_text(upgraded.then["document"])

    assert upgraded.site.manage("apply", "old.yaml").stdout.strip() == "No changes."


def test_the_tools_of_an_mcp_server_are_called_with_their_key_and_fixed_inputs(upgraded, api):
    assert execute(api("ada"), "notes_delete", {"id": 3})["result"] == "done"

    [sent] = [each for each in upgraded.around.notes.calls if each.name == "delete"]
    assert sent.arguments == {"folder": "support", "id": 3}
    assert {name.lower(): value for name, value in sent.headers.items()}["authorization"] == "Bearer the-notes-key"


def test_the_operations_of_an_http_api_are_called_if_they_were_switched_on(upgraded, api):
    execute(api("ada"), "shop_getOrder", {"id": "7", "fields": ["a", "b"]})
    execute(api("ada"), "shop_changeOrder", {"id": "7", "body": {"note": "Hurry"}})
    assert "id" not in execute(api("ada"), "shop_deleteOrder", {"id": "7"})

    read, change = upgraded.around.shop.received
    assert (read.method, read.path, read.headers["X-Key"]) == ("GET", "/orders/7?fields=a&fields=b", "the-shop-key")
    assert (change.method, change.path, json.loads(change.body)) == ("PATCH", "/orders/7", {"note": "Hurry"})


def test_a_waiting_call_of_an_imported_tool_runs_when_approved(api, ids):
    approve(api("ada"), ids["imported"]).raise_for_status()

    assert wait_until_final(api("ada"), ids["imported"])["result"] == 'Printed {"text": "Fragile"}.'


def test_a_waiting_call_runs_once_with_the_default_that_it_was_shown_with(api, ids, runs):
    for _ in range(2):
        approve(api("ada"), ids["by_rest"]).raise_for_status()

    assert wait_until_final(api("ada"), ids["by_rest"])["result"] == "Paid 5 EUR."
    assert runs(ids["by_rest"]) == [BANK]


def test_an_mcp_client_that_asks_again_gets_the_outcome_of_its_old_call(api, ids, runs):
    approve(api("ada"), ids["by_mcp"]).raise_for_status()
    wait_until_final(api("ada"), ids["by_mcp"])

    assert "Paid 7 EUR." in call_by_mcp(api("ada"), "pay", {"amount": 7})
    assert runs(ids["by_mcp"]) == [BANK]


def test_a_paused_tool_finishes_and_repeats_no_step(api, ids, runs):
    approve(api("ada"), ids["second_step"]).raise_for_status()

    assert wait_until_final(api("ada"), ids["paused"])["result"] == "Reserved 2 ✓ Paid 20 EUR. No refunds."
    assert runs(ids["second_step"]) == [BANK]
    assert runs(ids["first_step"]) == []
    calls = api("ada").get("/api/v1/calls").json()["results"]
    assert sorted(each["step"] for each in calls if each["parent"] == ids["paused"]) == [1, 2, 3]


def test_pending_deliveries_arrive_signed_and_with_their_old_ids(upgraded):
    then, got = upgraded.then["deliveries"], upgraded.around.receiver.got

    wait_for(lambda: {each["id"] for each in got} >= set(then), what="the deliveries")

    now = {each["id"]: each["body"] for each in got if each["is_signed"]}
    assert without_additions(now, then) == then


def test_files_download_for_their_owner_alone(upgraded, api):
    paths = {each["name"]: f"/api/v1/files/{each['id']}" for each in upgraded.then["files"]}

    contents = {name: api("ada").get(path).text for name, path in paths.items()}

    assert contents == {"lease.txt": "The lease.", "signed.txt": "The lease. Signed.", "loan.txt": "The loan."}
    assert {api("nina").get(path).status_code for path in paths.values()} == {404}


def test_a_reviewer_who_was_added_by_hand_approves_a_call_that_takes_a_file(api, ids):
    assert approve(api("nina"), ids["for_legal"]).status_code in {403, 404}

    approve(api("rita"), ids["for_legal"]).raise_for_status()

    [file] = wait_until_final(api("ada"), ids["for_legal"])["files"]
    assert api("ada").get(f"/api/v1/files/{file['id']}").text == "The loan. Signed."


def test_a_person_from_sign_on_keeps_her_session_and_her_group_follows_the_provider(upgraded, api, ids, runs):
    site, around = upgraded.site, upgraded.around
    cookie = {"Cookie": f"sessionid={upgraded.then['session']}"}
    assert ids["for_finance"] in site.client().get("/approvals", headers=cookie).text

    around.sign_on(site, groups=["finance"])
    approve(api("nina"), ids["for_finance"]).raise_for_status()

    assert wait_until_final(api("ada"), ids["for_finance"])["result"] == "Paid 500 EUR."
    assert runs(ids["for_finance"]) == [BANK]
    assert execute(api("nina"), "reserve", {"seats": 1}, agent="billing")["status"] == "succeeded"

    around.sign_on(site, groups=[])

    assert "id" not in execute(api("nina"), "reserve", {"seats": 1}, agent="billing")
