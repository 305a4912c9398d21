"""Rules on a hidden tool, which is called as a step."""

from tests.support.api import problem
from tests.support.model import Use
from tests.tools_app.chat.conftest import settle
from tests.tools_app.crossings.conftest import ADMIN, scheduled_call, set_up
from tests.tools_app.schedules.conftest import PAGE, save
from tests.tools_app.steps.helpers import ended, step_of


def test_the_model_is_given_the_reason_for_a_denied_step(chat, model, close, rule, paid):
    rule(when="inputs.amount > 100", then="deny", reason="Too much for a refund.")
    model.script = [Use("close", {"amount": 500})]

    assert "Too much for a refund." in chat.say("Close it")
    assert [each["function"]["name"] for each in model.requests[0]["tools"]] == ["close"]
    assert paid == []


def test_a_rule_does_not_give_a_hidden_tool_away(api, close, rule):
    set_up("refund", alias="pay_back")
    rule(then="deny", reason="Never.")

    assert {problem(api.execute(name, {"amount": 1})) for name in ("refund", "pay_back", "unknown")} == {
        (404, "not_found")
    }


def test_a_step_waits_for_two_and_the_model_learns_of_their_correction(
    chat, model, close, two_for_large, reviewers, paid, root
):
    model.script = [Use("close", {"amount": 500})]
    chat.say("Close it")
    parent = chat.api.read({"id": chat.action["call_id"]})
    step = step_of(parent) if "call" in parent["action"] else parent
    rita, ravi = reviewers

    assert rita.decide("approve", step, changes={"amount": 300}).status_code < 300
    assert paid == []
    assert ravi.decide("approve", step, edits=1).status_code < 300
    settle()

    assert paid == [300]
    assert "Refunded 300." in model.tool_results()[0]
    assert "correct" in model.tool_results()[0]
    assert "large" in root.get(f"{ADMIN}/call/{step['id']}/change/").text


def test_a_resumed_parent_counts_its_step_once(api, close, rule, paid):
    rule(then="ask")
    rule("daily", total={"of": "inputs.amount", "over": 100, "per": "day"}, then="deny")

    for amount in (60, 40):
        call = api.call(close, {"amount": amount})
        api.decide("approve", step_of(call))
        assert ended(api, call)["status"] == "succeeded"

    assert (api.call(close, {"amount": 1})["status"], paid) == ("failed", [60, 40])


def test_a_rule_made_while_a_step_waits_stops_it(api, close, rule, paid):
    rule(then="ask")
    call = api.call(close, {"amount": 5})
    rule("none", then="deny", reason="No refunds today.")
    api.decide("approve", step_of(call))

    assert "No refunds today." in ended(api, call)["model_output"]
    assert paid == []


def test_a_rule_holds_for_a_schedules_step(api, close, rule, paid, jobs, root):
    rule(when='user.username == "ada"', then="deny", reason="Not for Ada.")
    save(tool="close", inputs={"amount": 5})
    call = scheduled_call()
    jobs.run()

    assert "Not for Ada." in ended(api, call)["model_output"]
    assert paid == []
    assert "Failed" in root.get(PAGE).text
