"""The model and the frontend are told how the stored call stands, and when a reply isn't whole."""

import pytest

from tests.support.model import CutOff, Ending, Use
from tools_app import ToolError
from tools_app.models import AgentTool, Call, RefusedCall


@pytest.fixture
def job(offer, jobs, monkeypatch):
    monkeypatch.setattr("tools_app.chat.settling.JOB_SECONDS", 0)
    return offer(lambda: "Exported.", id="export", background=True)


def test_the_model_learns_on_the_next_message_how_a_long_job_ended(chat, model, job, jobs):
    model.script = [Use("export")]
    assert "is queued" in chat.say("Export")
    jobs.run()

    for _ in range(2):
        chat.say("And now?")
        assert model.tool_results() == ["Exported."]


def test_the_model_learns_within_a_turn_that_a_job_has_ended(chat, model, job, jobs, offer):
    offer(lambda: "Noon.", id="clock")
    model.script = [Use("export"), lambda request: jobs.run() or Use("clock")]

    chat.say("Export")

    assert model.tool_results() == ["Exported.", "Noon."]


@pytest.mark.parametrize(("decision", "told"), [("approve", "Paid 1."), ("deny", "because: Too dear")])
def test_the_model_learns_what_a_reviewer_decided_while_the_user_wrote(chat, api, rita, model, paid, decision, told):
    AgentTool.objects.update(approval="reviewer")
    model.script = [Use("pay")]
    chat.say("Pay")
    call = {"id": chat.action["call_id"]}
    chat.say("Hello?")

    api.of(rita).decide(decision, call, reason="Too dear")
    chat.say("And now?")

    assert told in model.tool_results()[0]


def test_a_reason_that_was_given_elsewhere_stays_known(chat, api, model, paid):
    model.script = [Use("pay")]
    chat.say("Pay")
    api.decide("deny", {"id": chat.action["call_id"]}, reason="Too dear")
    chat.go_on()

    chat.say("Why not?")

    assert "Too dear" in model.tool_results()[0]


def test_a_call_whose_stream_was_stopped_is_known_in_every_later_turn(chat, model, offer):
    offer(lambda: "Sent.", id="send")
    model.script = [Use("send")]
    chat.say("Send")
    chat.parts[1].update(state="input-available", output=None)
    del chat.parts[3:]

    chat.say("Well?")

    assert model.tool_results() == ["Sent."]


def test_the_frontend_learns_the_call_behind_a_failed_part(chat, model, offer):
    @offer
    def fail():
        raise ToolError("No.")

    model.script = [Use("fail")]
    chat.say("Go")

    named = [chunk["data"] for chunk in chat.chunks if chunk["type"] == "data-call"][-1]
    assert (named["call_id"], named["status"]) == (str(Call.objects.get().pk), "failed")
    assert named["url"].endswith(named["call_id"])


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("", "with nothing"),
        (" \n", "with nothing"),
        (CutOff("It is"), "cut off"),
        ([CutOff(), Use("pay")], "cut off"),
        (["It is", Ending(None)], "cut off"),
        ([Use("pay", {"amount": 5}), Ending(None)], "cut off"),
        ([Use("pay", {"amount": 5}), Ending("abort")], "cut off"),
    ],
)
def test_a_reply_that_is_not_whole_gets_a_notice_and_makes_no_call(chat, model, paid, reply, said):
    model.script = [reply]

    assert said in chat.say("Go")
    assert (chat.say("Again"), Call.objects.count()) == ("Again", 0)


@pytest.mark.parametrize("reason", ["eos", "eos_token", "stop_sequence"])
def test_a_servers_own_word_for_a_whole_reply_is_understood(chat, model, reason):
    model.script = [["It is noon.", Ending(reason)]]

    assert chat.say("Well?") == "It is noon."


@pytest.mark.parametrize("reason", ["length", None])
def test_an_agent_that_was_asked_says_that_it_was_cut_off(api, model, billing, reason):
    model.script = [["It is", Use("pay", {"amount": 5}), Ending(reason)]]

    assert api.call("ask_billing", {"message": "Well?"})["result"].startswith("It is\n[The reply was cut off")
    assert Call.objects.get().tool_id == "ask_billing"


def test_a_silent_model_is_not_waited_for_again(chat, model, monkeypatch):
    monkeypatch.setattr("tools_app.chat.model.assistant.SILENCE_SECONDS", 0.5)
    model.script = [lambda request: model.closing.wait() and "Late", "A second try"]

    assert "in time" in chat.say("Hello")


def test_a_refused_chat_is_among_the_refusals(chat, support):
    type(support).objects.update(model_name="")
    chat.messages = [{"role": "user", "parts": [{"type": "text", "text": "Hello"}]}]
    chat.post()

    assert RefusedCall.objects.values_list("origin", "agent_id", "code").get() == ("chat", "support", "not_configured")
