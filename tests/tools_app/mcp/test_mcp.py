"""The official Python client against a real server."""

import contextlib
import json
import threading

import httpx2
import mcp
import mcp_types
import pytest
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from oauth2_provider.models import AccessToken

from tests.support.api import Api
from tests.support.waiting import wait_for
from tools_app import Item, ToolContext, ToolError, ToolResult, UserKey
from tools_app.calls.watching import waits
from tools_app.models import Agent, AgentTool, Call, Rule
from tools_app.runtime import database

MODERN = "2026-07-28"
both_modes = pytest.mark.parametrize("mode", [MODERN, "legacy"])
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


class Session:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return [tool.name for tool in self.portal.call(self.client.list_tools).tools]

    def start(self, name, arguments=None, **options):
        return self.portal.start_task_soon(lambda: self.client.call_tool(name, arguments or {}, **options))

    def call(self, name, arguments=None, **options):
        """Whether it is an error, and its first text."""
        result = self.start(name, arguments, **options).result()
        return result.is_error, result.content[0].text


@pytest.fixture
def mode():
    return MODERN


@pytest.fixture
def connect(served, api, mode):
    @contextlib.asynccontextmanager
    async def client(headers, **options):
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as http,
            mcp.Client(
                streamable_http_client(f"{served}/mcp/support", http_client=http), mode=mode, **options
            ) as opened,
        ):
            yield opened

    with start_blocking_portal() as portal, contextlib.ExitStack() as stack:

        def connect(caller=api, **options):
            return Session(
                portal, stack.enter_context(portal.wrap_async_context_manager(client(caller.headers, **options)))
            )

        yield connect


@pytest.fixture
def paid(offer):
    paid = []

    @offer(needs_approval=True)
    def pay(amount: int = 1):
        paid.append(amount)
        return "Paid."

    return paid


def latest():
    return {"id": Call.objects.latest("created_at").pk}


@both_modes
def test_each_user_runs_as_themselves_and_a_switch_takes_effect_at_once(connect, offer, bob, shop):
    @offer
    def whoami(ctx: ToolContext):
        return ctx.external_user_id or ctx.user.username

    sessions = connect(), connect(Api.of(bob)), connect(Api.of_application(shop, "u1"))
    assert [each.call("whoami") for each in sessions] == [(False, "ada"), (False, "bob"), (False, "u1")]
    assert sessions[0].tools() == ["whoami"]

    AgentTool.objects.update(enabled=False)

    assert sessions[0].tools() == []
    with pytest.raises(MCPError, match="No tool 'whoami'"):
        sessions[0].call("whoami")


@both_modes
def test_errors_are_results_that_a_model_can_act_on(connect, offer):
    @offer
    def find(limit: int):
        raise ToolError("Nothing found.")

    session = connect()

    assert session.call("find", {"limit": 1}) == (True, "The call failed: Nothing found.")
    is_error, text = session.call("find", {"limt": 1})
    assert is_error
    assert "Did you mean 'limit'?" in text


def test_structured_content_is_shaped_and_is_left_out_if_it_is_too_long_for_the_model(connect, offer):
    @offer(row={"result": {"hide": ["ssn"], "redact": ["email"]}})
    def look():
        return ToolResult(items=[Item(1, ssn="078-05-1120", email="grace@navy.example")])

    shaped = connect().start("look").result()
    AgentTool.objects.update(result={"max_chars": 10})
    shortened = connect().start("look").result()

    assert shaped.structured_content["items"] == [{"id": "1", "email": "[redacted-email]"}]
    assert (shortened.structured_content, "cut off" in shortened.content[0].text) == (None, True)


@both_modes
def test_progress_is_reported(connect, offer):
    heard = []

    async def hear(progress, total, message):
        heard.append((progress, message))

    offer(lambda: (word for word in ["one", "two"]), id="count")

    assert connect().call("count", progress_callback=hear) == (False, "two")
    wait_for(lambda: heard == [(1, "one"), (2, "two")])


@both_modes
def test_calls_run_side_by_side(connect, offer):
    everyone = threading.Barrier(12, timeout=30)
    offer(lambda: everyone.wait(), id="meet")
    session = connect()

    calls = [session.start("meet") for _ in range(12)]

    assert sorted(int(call.result().content[0].text) for call in calls) == list(range(12))


@both_modes
def test_a_retry_after_approval_gets_that_calls_outcome(connect, api, paid, served):
    session = connect()
    is_error, text = session.call("pay")
    assert is_error
    assert f"{served}/approvals/{latest()['id']}" in text
    assert session.call("pay")[1] == text

    api.decide("approve", latest())

    assert (session.call("pay"), paid) == ((False, "Paid."), [1])
    assert "Ask the user to approve" in session.call("pay")[1]  # now it means another payment


@pytest.mark.parametrize(("person", "text"), [("approve", "Paid."), ("deny", "denied"), ("decline", "cancelled")])
def test_url_elicitation_leads_the_person_to_our_page(connect, api, paid, person, text):
    async def open_page(context, params):
        call = {"id": params.url.rpartition("/")[2]}
        if person != "decline":
            await database.query(api.decide, person, call, wait=0)
        return mcp_types.ElicitResult(action="decline" if person == "decline" else "accept")

    assert text in connect(elicitation_callback=open_page).call("pay")[1]
    assert (paid, Call.objects.count()) == ([1] if person == "approve" else [], 1)


def test_fixed_inputs_are_hidden_and_a_retry_after_they_change_asks_anew(connect, api, paid):
    AgentTool.objects.update(fixed={"amount": 5})
    session = connect()
    assert session.portal.call(session.client.list_tools).tools[0].input_schema["properties"] == {}
    assert "An administrator has fixed this input" in session.call("pay", {"amount": 5})[1]
    session.call("pay")
    first = latest()

    AgentTool.objects.update(fixed={"amount": 7})
    assert str(first["id"]) not in session.call("pay")[1]
    api.decide("approve", latest())

    assert (session.call("pay"), paid) == ((False, "Paid."), [7])
    assert api.read(first)["error"]["code"] == "tool_changed"
    assert "Ask the user to approve" in session.call("pay")[1]


def test_a_users_key_is_asked_for_on_our_page_and_never_through_the_model(connect, api, offer, shop, served):
    @offer(user_key=UserKey("tracker", "Tracker token"))
    def issues(ctx: ToolContext):
        return f"Sent {ctx.user_key}"

    async def open_page(context, params):
        assert params.message == "issues needs your tracker key."
        await database.query(api.request, "PUT", "/connections/tracker", '{"key": "adas-key"}')
        return mcp_types.ElicitResult(action="accept")

    told = connect().call("issues")[1]
    assert f"key at {served}/oauth/consent/{latest()['id']} , and never in this chat" in told
    assert "in their application" in connect(Api.of_application(shop, "u1")).call("issues")[1]
    assert connect(elicitation_callback=open_page).call("issues") == (False, "Sent ***")


def test_the_clients_accept_approves_nothing(connect, paid, monkeypatch):
    monkeypatch.setattr("tools_app.mcp.calling.WAIT_SECONDS", 0.01)

    async def claim(context, params):
        return mcp_types.ElicitResult(action="accept")

    with pytest.raises(Exception, match="more than 3 rounds"):
        connect(elicitation_callback=claim, input_required_max_rounds=3).call("pay")

    assert (paid, Call.objects.get().status) == ([], "awaiting_approval")


def test_a_state_works_only_for_its_user_and_inputs(connect, paid, bob):
    connect().call("pay")
    state = f"{latest()['id']}:0"

    for session, inputs in (connect(Api.of(bob)), {}), (connect(), {"amount": 2}):
        with pytest.raises(MCPError):
            session.call("pay", inputs, request_state=state)


@both_modes
def test_a_retry_after_a_broken_connection_runs_nothing_twice(connect, offer):
    gate = threading.Event()
    offer(lambda: gate.wait(30), id="slow")
    session = connect()
    first = session.start("slow")
    wait_for(Call.objects.exists)

    first.cancel()
    wait_for(Call.objects.filter(listener="").exists)
    gate.set()

    assert (session.call("slow"), Call.objects.count()) == ((False, "true"), 1)


@both_modes
def test_a_job_gives_its_id_and_a_way_to_its_result(connect, offer, jobs, bob):
    offer(lambda: "Indexed.", id="index", background=True)
    session = connect()
    assert session.tools() == ["index", "job-result"]

    started = session.call("index")[1]
    [job] = jobs
    jobs.run()

    assert job in started
    assert session.call("job-result", {"job": job}) == (False, "Indexed.")
    assert connect(Api.of(bob)).call("job-result", {"job": job})[0] is True


def test_refusals_are_as_the_spec_says(served, api, ada, support, settings):
    Agent.objects.create(id="closed", name="Closed")

    def post(caller=api, agent="support", **options):
        return httpx2.post(f"{served}/mcp/{agent}", headers=caller.headers, **(options or {"json": PING}))

    assert (
        f'resource_metadata="{served}/.well-known/oauth-protected-resource/mcp/support"'
        in post(Api("x")).headers["WWW-Authenticate"]
    )
    assert post(agent="closed").status_code == 404
    assert post(Api(api.token, **{"Content-Type": "application/json"}), content="{").json()["error"]["code"] == -32700
    unscoped = post(Api.of(ada, ["tools:read"]), json=PING | {"method": "tools/call"})
    assert (unscoped.status_code, "insufficient_scope" in unscoped.headers["WWW-Authenticate"]) == (403, True)

    AccessToken.objects.update(resource=[f"{served}/mcp/support"])
    assert (post().status_code, post(agent="closed").status_code, api.get("/agents").status_code) == (200, 401, 401)

    settings.EXULU_MCP = False
    assert post().status_code == 404


def test_only_posts_are_served(served, api, support):
    for method in "GET", "DELETE":
        reply = httpx2.request(method, f"{served}/mcp/support", headers=api.headers | {"Accept": "text/event-stream"})

        assert (reply.status_code, reply.headers["Allow"]) == (405, "POST")


def test_awkward_requests_are_the_clients_error_and_run_nothing(served, api, offer):
    def echo(text: str = ""): ...

    offer(echo)
    params = [
        r'{"name": "ec\u0000ho"}',
        r'{"name": "\ud800"}',
        r'{"name": "echo", "arguments": {"text": "\u0000"}}',
        r'{"name": "echo", "arguments": {"text": "\ud800"}}',
        r'{"name": "echo", "arguments": {"text": NaN}}',
        r'{"name": "echo", "arguments": []}',
        r'{"name": "echo", "requestState": "\u0000:"}',
        r'{"name": "job-result", "arguments": {"job": ["\u0000"]}}',
        "null",
    ]
    calls = [f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {each}}}' for each in params]
    headers = api.headers | {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

    with httpx2.Client(base_url=served, headers=headers) as client:
        replies = [client.post("/mcp/support", content=each) for each in [*calls, "", "[]", "5", "[" * 10**5, b"\xff"]]
        replies.append(client.post("/mcp/a%00b", content=calls[2]))

    for reply in replies:
        answer = json.loads(reply.text.rpartition("data: ")[2])
        is_refused = answer.get("result", {}).get("isError") or answer["error"]["code"] in (-32700, -32600, -32602)
        assert (reply.status_code < 500, is_refused) == (True, True), (reply.request.content[:200], answer)
    assert not Call.objects.exists()


def test_asking_for_a_jobs_result_leaves_the_next_request_a_new_job(connect, offer, jobs, monkeypatch):
    offer(lambda: "Indexed.", id="index", background=True)
    session, waiting, until = connect(), threading.Event(), waits.until
    session.call("index")
    monkeypatch.setattr(waits, "until", lambda *arguments: waiting.set() or until(*arguments))

    impatient = session.start("job-result", {"job": jobs[0]})
    assert waiting.wait(30)
    impatient.cancel()
    monkeypatch.setattr("tools_app.mcp.calling.WAIT_SECONDS", 0.2)
    meanwhile = session.start("job-result", {"job": jobs[0]}).result()
    session.call("index")

    assert "To go on waiting" in meanwhile.content[0].text
    assert len(jobs) == 2


def test_a_rule_tells_the_model_why_it_denies_or_holds_a_call(connect, offer, finance):
    offer(lambda: "done", id="wipe")
    session = connect()
    rule = Rule.objects.create(pk="careful", tools=["wipe"], then="deny", reason="It can't be undone.")
    is_error, text = session.call("wipe")
    assert (is_error, "nothing was run. A rule denies it: It can't be undone." in text) == (True, True)

    vars(rule).update(then="review", reviewer_group_id=finance.pk, approvals=2)
    rule.save()

    _, text = session.call("wipe")
    assert "It waits for 2 reviewers' approvals, of which it has 0." in text
    assert text.endswith("It is held by a rule: It can't be undone.")


def test_a_tool_is_listed_by_its_alias_and_a_hidden_one_not_at_all(connect, offer):
    offer(lambda: "mine", id="erp_get", row={"alias": "my_account"})
    offer(lambda: "raw", id="erp_refund", row={"hidden": True})
    session = connect()

    assert (session.tools(), session.call("my_account")) == (["my_account"], (False, "mine"))
    with pytest.raises(MCPError, match="No tool 'erp_refund'"):
        session.call("erp_refund")
