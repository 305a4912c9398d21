from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from pydantic_ai import messages as ai

from tests.support.api import problem
from tests.support.model import Use
from tests.support.waiting import wait_for
from tools_app import catalog
from tools_app.calls.running import pool
from tools_app.calls.upkeep import restoring, sweep
from tools_app.models import Agent, AgentTool, Call

ASK = Use("ask_billing", {"message": "Pay 5"})


def test_one_agent_answers_by_asking_another(chat, api, model, billing):
    AgentTool.objects.update(approval="never")
    model.script = [ASK, Use("pay", {"amount": 5})]

    assert chat.say("Pay") == "Paid 5."

    child = Call.objects.get(tool_id="pay")
    assert (child.agent_id, child.username, child.parent.tool_id, child.conversation) == (
        "billing",
        "ada",
        "ask_billing",
        "c1",
    )
    assert [tool["type"] for tool in api.get("/agents/support/tools").json()["results"]] == ["agent"]


def test_the_user_must_have_access_to_the_other_agent(api, billing):
    Agent.objects.filter(pk="billing").update(open_to_all=False)

    assert api.get("/agents/support/tools").json()["results"] == []
    assert problem(api.execute("ask_billing", ASK.arguments)) == (404, "not_found")


def test_an_agent_cannot_ask_itself(api, model, support):
    support.tools.create(tool_id="ask_support", enabled=True)

    assert api.get("/agents/support/tools").json()["results"] == []
    assert problem(api.execute("ask_support", ASK.arguments)) == (404, "not_found")


@pytest.mark.parametrize(("approved", "said"), [(True, "Paid 5."), (False, "denied")])
def test_its_approval_reaches_the_user_in_chat_and_it_goes_on(chat, model, billing, paid, approved, said):
    model.script = [ASK, Use("pay", {"amount": 5})]
    chat.say("Pay")
    [asked] = [part for part in chat.parts if part.get("state") == "approval-requested"]
    assert (asked["type"], asked["input"]) == ("tool-pay", {"amount": 5})

    assert said in chat.answer(approved)

    assert (paid, len(model.requests), len(model.tool_results())) == ([5] if approved else [], 4, 1)


def test_over_rest_it_waits_as_a_row_and_points_at_the_call_to_decide(api, ada, client, model, billing, paid):
    model.script = [Use("pay", {"amount": 5}), Use("pay", {"amount": 6})]
    parent = api.call("ask_billing", ASK.arguments)
    assert (parent["status"], parent["action"]["can_decide"]) == ("awaiting_approval", False)
    assert "under way, and what it has done so far stays done" in parent["model_output"]
    assert problem(api.decide("approve", parent)) == (409, "conflict")
    client.force_login(ada)
    assert client.get("/approvals").text.count('name="call"') == 1

    api.decide("approve", first := {"id": parent["action"]["call"]})
    second = wait_for(
        lambda: (action := api.read(parent)["action"]) and action["call"] != first["id"] and action["call"]
    )
    api.decide("approve", {"id": second})

    assert (api.read(parent, wait=30)["result"], paid) == ("Paid 6.", [5, 6])


def test_the_sweeper_wakes_a_call_that_missed_its_answer(api, model, billing, jobs):
    model.script = [Use("pay")]
    parent = api.call("ask_billing", ASK.arguments)
    wait_for(pool.is_idle)
    Call.objects.filter(tool_id="pay").update(status="denied", version=1, finished_at=timezone.now(), due_at=None)
    Call.objects.unfinished().update(due_at=timezone.now())

    sweep.sweep()
    jobs.run()

    assert "denied" in api.read(parent)["model_output"]


def test_after_a_restore_neither_call_is_said_not_to_have_run(api, model, billing):
    model.script = [Use("pay")]
    api.call("ask_billing", ASK.arguments)
    wait_for(pool.is_idle)

    restoring.end_unfinished_calls()

    assert list(Call.objects.values_list("error_code", flat=True)) == ["restored"] * 2


def test_a_new_message_ends_both_calls(chat, model, billing, paid):
    model.script = [ASK, Use("pay")]
    chat.say("Pay")

    assert chat.say("Never mind") == "Never mind"
    assert (set(Call.objects.values_list("status", flat=True)), paid) == ({"cancelled"}, [])


def test_agents_that_ask_each_other_stop_at_the_depth_limit(api, model, billing):
    billing.tools.create(tool_id="ask_support", enabled=True)
    model.script = [lambda request: Use(request["tools"][0]["function"]["name"], ASK.arguments)] * 50

    call = api.call("ask_billing", ASK.arguments)

    assert (call["error"]["code"], Call.objects.count()) == ("too_deep", 9)
    assert "in a circle" in call["model_output"]


@given(st.sets(st.text("a-_", min_size=1, max_size=5) | st.text("a-", min_size=50, max_size=64), min_size=20))
def test_no_two_agents_get_one_tool_id(agent_ids):
    tool_ids = set(map(catalog.tool_id_of, agent_ids))

    assert len(tool_ids) == len(agent_ids)
    assert all(each.isidentifier() and len(each) <= 64 for each in tool_ids)


def test_an_agent_that_an_earlier_release_has_paused_goes_on(api, model, billing, paid):
    model.script = [Use("pay", {"amount": 5})]
    parent = api.call("ask_billing", ASK.arguments)
    history = [
        ai.ModelRequest([ai.UserPromptPart("Pay 5")]),
        ai.ModelResponse([ai.TextPart("Let me look."), ai.ToolCallPart("look", {}, "call_0")]),
        ai.ModelRequest([ai.ToolReturnPart("look", "No such tool.", "call_0", outcome="failed")]),
        ai.ModelResponse([ai.ToolCallPart("pay", {"amount": 5}, "call_1"), ai.ToolCallPart("look", {}, "call_2")]),
    ]
    uses = [
        {"call": parent["action"]["call"], "refusal": "", "found": ""},
        {"call": None, "refusal": "No.", "found": ""},
    ]
    memory = {"history": ai.ModelMessagesTypeAdapter.dump_python(history, mode="json"), "uses": uses}
    Call.objects.filter(pk=parent["id"]).update(memory=memory)

    import_module("tools_app.migrations.0033_paused_agents").convert(apps, SimpleNamespace(connection=connection))
    api.decide("approve", {"id": parent["action"]["call"]})

    assert (api.read(parent, wait=30)["status"], paid) == ("succeeded", [5])
    told = model.tool_results()
    assert all(words in each for words, each in zip(("No such tool.", "Paid 5.", "No."), told, strict=True))
