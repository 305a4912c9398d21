import json

import pytest
from pydantic import BaseModel

from tests.support.api import Api, problem
from tools_app import ConfigParam, Item, ToolContext, ToolError, ToolResult
from tools_app.models import Agent, AgentTool, Call, Suspension

EXECUTE = "/agents/support/tools/add/execute"


@pytest.fixture
def add(offer):
    @offer(category="maths")
    def add(a: int, b: int = 0):
        """Adds two numbers."""
        return a + b

    return add


def test_a_call_answers_with_its_record(api, add):
    reply = api.execute(add, {"a": 2, "b": "3"}, conversation="c1")

    call = reply.json()
    assert reply.status_code == 200
    expected = {"agent": "support", "tool": "add", "user": "ada", "status": "succeeded", "inputs": {"a": 2, "b": "3"}}
    expected |= {"result": "5", "model_output": "5", "truncated": False, "conversation": "c1"}
    expected |= dict.fromkeys(["items", "job", "progress", "error", "action", "decision", "idempotency_key"])
    assert {name: call[name] for name in expected} == expected
    assert call["created_at"] <= call["started_at"] <= call["finished_at"]
    assert api.read(call) == call


def returns():
    return Agent.objects.get().name


def yields():
    yield "first"
    yield Agent.objects.get().name


def yields_then_returns():
    yield "first"
    return Agent.objects.get().name


async def awaits():
    return (await Agent.objects.aget()).name


async def awaits_and_yields():
    yield "first"
    yield (await Agent.objects.aget()).name


@pytest.mark.parametrize("function", [returns, yields, yields_then_returns, awaits, awaits_and_yields])
def test_each_kind_of_function_may_use_the_orm(api, offer, function):
    assert api.call(offer(function))["result"] == "Customer support"


class Price(BaseModel):
    euros: float


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (None, {"result": None}),
        ("", {"result": ""}),
        (False, {"result": "false"}),
        ([Price(euros=1.5), "é"], {"result": '[{"euros":1.5},"é"]'}),
        ("a\0b\ud800", {"result": "a\ufffdb\ufffd"}),
        ({"a": "\0\ud800", "b": float("nan")}, {"status": "succeeded"}),
        (10**400, {"result": str(10**400)}),
        (
            ToolResult("ok", "j1", [Item(id=7, title="x")]),
            {"result": "ok", "job": "j1", "items": [{"id": "7", "title": "x"}]},
        ),
        (
            ToolResult(items=[Item(id="a\0", n=float("inf"), t="\ud800")]),
            {"items": [{"id": "a\ufffd", "n": None, "t": "\ufffd"}]},
        ),
        (object(), {"status": "failed"}),
    ],
    ids=range(10),
)
def test_what_a_tool_may_give(api, offer, value, stored):
    @offer
    def give():
        return value

    call = api.read(api.call(give))

    assert {name: call[name] for name in stored} == stored


def test_the_context_carries_the_clients_word(api, offer):
    @offer
    def where(ctx: ToolContext):
        return [ctx.agent, ctx.call_id, ctx.conversation, ctx.project, ctx.items, ctx.cancelled]

    call = api.call(where, conversation="c", project="p", items=["i"])

    assert json.loads(call["result"]) == ["support", call["id"], "c", "p", ["i"], False]


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ToolError("No such order."), "tool_error"),
        (KeyError("No such order."), "tool_crashed"),
        (SystemExit("No such order."), "tool_crashed"),
    ],
)
@pytest.mark.parametrize("asynchronous", [False, True])
def test_only_a_tool_error_tells_the_caller_why(api, offer, error, code, asynchronous):
    def fail():
        raise error

    async def fail_later():
        raise error

    reply = api.execute(offer(fail_later if asynchronous else fail))

    assert (reply.status_code, reply.json()["status"], reply.json()["error"]["code"]) == (200, "failed", code)
    assert ("No such order." in reply.text) is (code == "tool_error")
    assert ("No such order." in Call.objects.get().traceback) is (code == "tool_crashed")


def test_invalid_inputs_are_explained_and_make_no_call(api, add):
    reply = api.execute(add, {"a": 1, "bb": 2})

    assert problem(reply) == (422, "invalid_inputs")
    assert reply.json()["errors"] == [{"field": "bb", "message": "unknown field. Did you mean 'b'?"}]
    assert "Did you mean 'b'?" in reply.json()["model_output"]
    assert not Call.objects.exists()


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("{", 400),
        ("[]", 400),
        (b"\xff\xfe\xfd", 400),
        ("[" * 100_000, 400),
        ('{"a": 1}', 400),
        ('{"\\ud800": 1}', 400),
        ('{"inputs": {"a": 1}, "approved": true}', 400),
        ('{"inputs": {"a": 1}, "wait": -1}', 400),
        ('{"inputs": {"a": 1}, "wait": NaN}', 400),
        ('{"inputs": {"a": 1}, "conversation": "\\u0000"}', 400),
        ('{"inputs": {"a": 1}, "items": ["\\ud800"]}', 400),
        ('{"inputs": {"a": NaN}}', 422),
        ('{"inputs": {"a": %s}}' % ("9" * 400), 422),
        ('{"inputs": "%s"}' % ("x" * 5_000_000), 413),
    ],
    ids=lambda each: ascii(each)[:40],
)
def test_a_wrong_request_gets_a_problem(api, add, body, status):
    assert problem(api.request("POST", EXECUTE, body))[0] == status
    assert not Call.objects.exists()


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/agents/", 404),
        ("/agents/%00", 404),
        ("/calls/7", 404),
        (EXECUTE, 405),
        ("/calls?status=done", 400),
        ("/calls?conversation=%00", 400),
        ("/calls?cursor=cD14", 400),
        ("/agents?cursor=cD0lMDA=", 400),
        ("/calls?limit=0", 400),
    ],
)
def test_a_wrong_address_gets_a_problem(api, path, status):
    assert problem(api.get(path))[0] == status


@pytest.mark.parametrize(
    "hide",
    [
        lambda: AgentTool.objects.update(enabled=False),
        lambda: AgentTool.objects.all().delete(),
        lambda: Agent.objects.update(open_to_all=False),
        lambda: Suspension.objects.create(tool_id="add", reason="Broken"),
    ],
    ids=["off", "never on", "no access", "suspended"],
)
def test_a_tool_that_is_not_offered_looks_like_none(api, add, hide):
    hide()

    assert api.execute(add, {"a": 1}).text == api.execute("nothing").text.replace("'nothing'", "'add'")
    assert api.get("/agents/support/tools").json().get("results", []) == []


def test_the_listing_has_schemas_filters_and_the_admins_wording(api, add, offer):
    offer(returns, type="context", needs_approval=True, row={"description": "Reworded."})

    def ids(**query):
        return [tool["id"] for tool in api.get("/agents/support/tools", **query).json()["results"]]

    first, second = api.get("/agents/support/tools").json()["results"]
    assert (first["input_schema"]["required"], first["approval"], second["approval"]) == (["a"], "never", "user")
    assert (ids(type="context"), ids(category="maths"), ids(search="REWORDED")) == (["returns"], ["add"], ["returns"])


def test_calls_are_listed_to_their_user_alone_in_pages(api, add, bob):
    made = [api.call(add, {"a": a}, conversation=f"c{a % 2}")["id"] for a in range(3)]

    first = api.get("/calls", limit=2).json()
    second = api.get(first["next"].partition("/api/v1")[2]).json()

    assert [call["id"] for call in first["results"] + second["results"]] == made[::-1]
    assert second["next"] is None
    assert [call["id"] for call in api.get("/calls", conversation="c1", status="succeeded").json()["results"]] == [
        made[1]
    ]
    assert Api.of(bob).get("/calls").json()["results"] == []
    for route in ["", "/events", "/result"]:
        assert problem(Api.of(bob).get(f"/calls/{made[0]}{route}")) == (404, "not_found")


def test_a_job_gives_its_id_at_once_and_a_doubled_message_runs_it_once(api, offer, jobs):
    runs = []

    @offer
    def count():
        runs.append(1)

    reply = api.execute(count, background=True)
    call = reply.json()
    assert (reply.status_code, call["status"], call["job"], jobs) == (202, "queued", call["id"], [call["id"]])

    jobs.append(call["id"])
    jobs.run()

    assert (api.read(call)["status"], runs) == ("succeeded", [1])


@pytest.mark.parametrize("count", [5, 500])
def test_a_call_takes_six_statements_and_a_listing_four(api, offer, variable, statements, count):
    row = {"variables": {"key": variable("key", "abcdef").pk}}
    for number in range(count):
        offer(lambda: "ok", id=f"tool_{number}", config=[ConfigParam("key", type="variable")], row=row)

    statements.clear()
    assert api.call("tool_3")["result"] == "ok"
    assert len(statements) == 6

    statements.clear()
    assert len(api.get("/agents/support/tools").json()["results"]) == count
    assert len(statements) == 4
