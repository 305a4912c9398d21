"""An installation that the release wrote (see record.py) is whole after an upgrade, and its work goes on.

The tests share one installation. Each changes only its own part of it, and looks at that part as it was first.
"""

import html
import json
import re

import pytest

from tests.release.browser import sign_in, submit
from tests.support.deployment import wait_until_final
from tests.support.events import read_events

EXECUTE = "/api/v1/agents/support/tools/{}/execute"
BANK = {"bank_key": "the-bank-key", "fee": 2}


@pytest.fixture
def site(upgraded):
    return upgraded.site


@pytest.fixture
def api(upgraded):
    """Makes a client with a token that the release issued."""

    def api(name):
        client = upgraded.site.client(upgraded.notes["tokens"][name])
        client.headers.update({"Exulu-User": "customer-7"} if name == "shop" else {})
        return client

    return api


@pytest.fixture
def old_call(upgraded, api):
    """Gives the id of a stored call, having checked that it reads just as the release gave it."""

    def old_call(name, **corrected):
        stored = upgraded.notes["calls"][name]
        then = stored["reply"] | corrected
        assert without_additions(api(stored["reader"]).get(f"/api/v1/calls/{then['id']}").json(), then) == then
        return then["id"]

    return old_call


@pytest.fixture
def runs(site):
    """Gives what the tool noted each time that it ran for a call, since the upgrade."""

    def runs(call_id):
        ledger = site.folder / "ledger.jsonl"
        lines = map(json.loads, ledger.read_text().splitlines() if ledger.exists() else ())
        return [line for line in lines if line.pop("call") == call_id]

    return runs


@pytest.fixture(scope="module")
def root(upgraded):
    return sign_in(upgraded.site, "root")


def without_additions(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in now if key in then}
    return now


def test_finished_calls_read_as_they_did(old_call, api):
    finished = {old_call(name) for name in ("finished", "failed", "denied", "remembered", "connected")}

    assert finished <= {call["id"] for call in api("ada").get("/api/v1/calls").json()["results"]}


def test_progress_is_replayed(old_call, api):
    stream = api("ada").get(f"/api/v1/calls/{old_call('finished')}/events", headers={"Last-Event-ID": "1"})

    progress = [event["data"]["result"] for event in read_events(stream.iter_lines()) if "id" in event]
    assert progress == ["2", "3", "Gezählt ✓"]


def test_an_idempotency_key_still_gives_its_call(old_call, api, runs):
    def repeat(to):
        return api("ada").post(
            EXECUTE.format("count"), json={"inputs": {"to": to}}, headers={"Idempotency-Key": "count-once"}
        )

    call = old_call("finished")

    assert (repeat(3).json()["id"], runs(call)) == (call, [])
    assert repeat(4).json()["code"] == "idempotency_conflict"


def test_the_key_of_a_call_that_left_a_default_unsent_still_gives_that_call(upgraded, api):
    reply = api("ada").post(
        EXECUTE.format("pay"), json={"inputs": {"amount": 5}}, headers={"Idempotency-Key": "pay-once"}
    )

    assert reply.json()["id"] == upgraded.notes["calls"]["for_user"]["reply"]["id"]


@pytest.mark.parametrize(
    ("name", "approver", "other", "result"),
    [("for_user", "ada", "bob", "Paid 5 EUR."), ("for_reviewer", "rita", "ada", "Paid 500 EUR.")],
)
def test_a_waiting_call_runs_once_when_approved(old_call, api, runs, name, approver, other, result):
    call = old_call(name)
    assert api(other).post(f"/api/v1/calls/{call}/approve", json={}).status_code in {403, 404}
    assert runs(call) == []

    for _ in range(2):
        api(approver).post(f"/api/v1/calls/{call}/approve", json={}).raise_for_status()

    assert (wait_until_final(api("ada"), call)["result"], runs(call)) == (result, [BANK])


def test_a_call_that_waits_for_consent_runs_once_it_is_given(upgraded, site, old_call, api, runs):
    call, bob = old_call("for_consent"), sign_in(site, "bob")

    to_provider = submit(bob, upgraded.notes["calls"]["for_consent"]["reply"]["action"]["url"])
    bob.get("/oauth/callback", params=upgraded.provider.agree(to_provider.headers["Location"]))

    assert wait_until_final(api("bob"), call)["result"] == "Nothing in 7 days."
    assert runs(call) == [{"token": upgraded.provider.issued[-1]["access_token"]}]


def test_a_paused_agent_goes_on_from_where_it_was(upgraded, old_call, api, runs):
    truth = (  # The release said that the call had not run, although the agent may have run other tools.
        "The call is under way, and what it has done so far stays done. A call that it made waits for the user's "
        "approval. The call will then go on by itself. Do not call the tool again for this."
    )
    parent, child = old_call("paused", model_output=truth), old_call("child")

    api("ada").post(f"/api/v1/calls/{child}/approve", json={}).raise_for_status()

    assert wait_until_final(api("ada"), parent)["result"] == "Paid 8 EUR."
    assert runs(child) == [{**BANK, "fee": 1}]
    [request] = upgraded.model.requests
    said = [(each["role"], each["content"]) for each in request["messages"] if each["role"] in {"user", "tool"}]
    assert (said, upgraded.model.keys) == ([("user", "Pay 8"), ("tool", "Paid 8 EUR.")], ["the-model-key"])


def test_queued_jobs_run_once_from_their_old_messages(site, old_call, api, runs):
    jobs = [old_call("job"), old_call("approved_job")]

    worker = site.worker()

    assert [wait_until_final(api("ada"), job)["result"] for job in jobs] == ["Reconciled May 2020.", "Paid 6 EUR."]
    worker.stop()
    assert [runs(job) for job in jobs] == [[{**BANK, "fee": 1}], [BANK]]


def test_a_connection_has_both_its_tokens(upgraded, api, runs):
    tokens, call = upgraded.notes["diary_tokens"], api("ada").post(EXECUTE.format("events"), json={}).json()
    assert runs(call["id"]) == [{"token": tokens["access_token"]}]

    api("ada").delete("/api/v1/connections/diary").raise_for_status()

    assert tokens["refresh_token"] in [each.body.get("token") for each in upgraded.provider.received]


def test_a_remembered_approval_still_covers_its_conversation(api):
    def notify(conversation):
        return api("ada").post(EXECUTE.format("notify"), json={"conversation": conversation}).json()

    assert (notify("c1")["decision"]["basis"], notify("c2")["status"]) == ("remembered", "awaiting_approval")


def test_a_backends_token_and_secret_still_reach_its_users_call(site, old_call):
    form = {"grant_type": "client_credentials", "client_id": "shop", "client_secret": "the-shop-secret"}
    token = site.client().post("/o/token/", data={**form, "scope": "tools:call users:delegate"}).json()["access_token"]

    reply = site.client(token).get(f"/api/v1/calls/{old_call('delegated')}", headers={"Exulu-User": "customer-7"})

    assert reply.json()["status"] == "succeeded"


def test_a_web_apps_access_and_refresh_tokens_still_work(upgraded, site, old_call, api):
    path = f"/api/v1/calls/{old_call('finished')}"
    assert api("portal").get(path).status_code == 200

    form = {"grant_type": "refresh_token", "client_id": "portal", "client_secret": "the-portal-secret"}
    renewed = site.client().post(
        "/o/token/", data={**form, "refresh_token": upgraded.notes["tokens"]["portal_refresh"]}
    )

    assert site.client(renewed.json()["access_token"]).get(path).status_code == 200


def test_a_browser_is_still_signed_in(upgraded, site):
    page = site.client().get("/approvals", headers={"Cookie": f"sessionid={upgraded.notes['session']}"})

    assert page.status_code == 200


def test_an_mcp_client_still_lists_its_tools(api):
    headers = {"Accept": "application/json, text/event-stream"}

    reply = api("ada").post("/mcp/support", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=headers)

    assert set(re.findall(r'"name": ?"(\w+)"', reply.text)) >= {"pay", "reconcile", "events", "count", "ask_billing"}


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_the_probes_answer(site, path):
    assert site.client().get(path).status_code == 200


def test_the_admin_shows_every_call_and_the_other_records(upgraded, root):
    pages = {f"call/{each['reply']['id']}/change/": each["reply"]["tool"] for each in upgraded.notes["calls"].values()}
    pages |= {"refusedcall/": "no_such_tool", "suspension/web_search/history/": "It costs too much."}

    for page, text in pages.items():
        assert text in root.get(f"/admin/tools_app/{page}").raise_for_status().text, page


def test_the_old_manifest_changes_nothing_and_history_goes_back(upgraded, site, root):
    """One test, because a revert changes what the manifest is compared with."""
    (site.folder / "old.yaml").write_text(upgraded.notes["manifest"])
    assert site.manage("apply", "old.yaml").stdout.strip() == "No changes."
    earlier = {
        "agent/archive/history/": "Old archive",
        "agent/history/?deleted": "Retired",
        f"agenttool/{row_id(root, 'agenttool', 'Counts quickly.')}/history/": "Counts slowly.",
        f"skill/{row_id(root, 'skill', 'Ask for the receipt.')}/history/": "Ask for the order.",
        f"variable/{row_id(root, 'variable', 'region')}/history/": "eu",
    }

    for page, old_value in earlier.items():
        history = root.get(f"/admin/tools_app/{page}").text
        assert re.search(rf"\b{old_value}", history), page
        assert "the-first-bank-key" not in history
        assert submit(root, re.findall(r'href="([^"]+/revert(?:-agent)?/)"', history)[-1]).status_code == 302, page

    exported = site.manage("export").stdout
    for old_value in earlier.values():
        assert f": {old_value}\n" in exported
        assert f": {old_value}\n" not in upgraded.notes["manifest"]


def row_id(root, model, text):
    """The id of the row whose entry in the history of all rows shows `text`."""
    page = html.unescape(root.get(f"/admin/tools_app/{model}/history/").text)
    return re.findall(rf"/{model}/(\d+)/history/", page[: page.index(text)])[-1]
