"""A conversation goes on with no client there: after a person's answer, a job's end, or its process's."""

import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from tests.support.api import Api
from tests.support.chat import Chat
from tests.support.model import Pause, Use
from tests.support.receiver import SECRET, Receiver
from tests.support.waiting import wait_for
from tests.tools_app.chat.conftest import begin, settle
from tools_app.calls.notifying import courier
from tools_app.chat import content, conversations, turns, upkeep
from tools_app.models import Agent, AgentTool, Call, Conversation, Message, Webhook
from tools_app.runtime import shutdown


def lose_the_process():
    """The turn here can no longer write, and its time has run out."""
    Message.objects.filter(state="running").update(attempt=99)
    Conversation.objects.update(due_at=timezone.now())


@pytest.mark.parametrize(("decision", "said"), [("approve", "Paid 5."), ("deny", "denied because: Too dear")])
def test_the_model_answers_once_a_reviewer_has(chat, api, rita, model, reviewed, decision, said):
    settle()
    assert (chat.stored()["status"], turns.is_idle(), len(model.requests)) == ("waiting", True, 1)

    api.of(rita).decide(decision, reviewed, reason="Too dear")
    settle()

    stored = chat.stored()
    assert (stored["status"], len(stored["messages"]), len(model.requests)) == ("idle", 2, 2)
    assert said in stored["messages"][1]["parts"][-1]["text"]
    assert said in chat.answer(True)  # A page that still shows the question is told only the rest.
    assert len(model.requests) == 2


def test_after_a_later_message_the_news_comes_in_a_reply_of_its_own(chat, api, rita, model, paid, reviewed):
    model.script = [Use("pay", {"amount": 5})]
    chat.say("Hurry!")
    model.script = ["It waits.", "It is paid."]
    chat.say("Hello?")

    api.of(rita).decide("approve", reviewed)
    settle()

    assert (chat.load()[-2:], paid, chat.stored()["status"]) == (["It waits.", "It is paid."], [5], "idle")
    assert model.tool_results() == ["Paid 5."] * 2
    assert "have now ended" in model.requests[-1]["messages"][-1]["content"]
    model.script = ["Paid, I said."]
    assert (chat.regenerate(), len(chat.load())) == ("Paid, I said.", 7)


def test_the_end_of_a_long_job_is_told(chat, model, offer, jobs, monkeypatch):
    monkeypatch.setattr("tools_app.chat.settling.JOB_SECONDS", 0)
    offer(lambda: "Exported.", id="export", background=True)
    model.script = [Use("export"), "It runs.", "It is there."]
    chat.say("Export")
    assert chat.stored()["status"] == "waiting"

    jobs.run()
    settle()

    assert (chat.load(), model.tool_results()) == (["Export", "It runs.", "It is there."], ["Exported."])


def test_it_goes_on_by_itself_only_up_to_the_step_limit(chat, model, offer, jobs, monkeypatch):
    monkeypatch.setattr("tools_app.chat.settling.JOB_SECONDS", 0)
    Agent.objects.update(step_limit=4)
    offer(lambda: "Exported.", id="export", background=True)
    model.script = [Use("export"), "It runs."] * 9
    chat.say("Export")

    while jobs:
        jobs.run()
        settle()

    assert (Call.objects.count(), chat.stored()["messages"][-1]["metadata"]["error"]["code"]) == (2, "step_limit")


def test_another_agents_call_that_a_reviewer_approves_wakes_it(chat, api, rita, model, billing, paid):
    AgentTool.objects.filter(tool_id="pay").update(approval="reviewer")
    model.script = [Use("ask_billing", {"message": "Pay"}), Use("pay"), "Billing has paid."]
    chat.say("Pay")

    api.of(rita).decide("approve", {"id": chat.action["call_id"]})
    wait_for(lambda: settle() or chat.stored()["status"] == "idle")

    assert chat.load() == ["Pay", "Billing has paid."]
    assert [part["output"]["text"] for part in chat.parts if "output" in part] == ["Billing has paid.", "Paid 1."]


def test_a_wake_that_was_lost_is_made_up(chat, api, rita, reviewed):
    api.of(rita).decide("deny", reviewed)
    Conversation.objects.update(due_at=timezone.now() + timedelta(hours=1))
    assert upkeep.sweep() == 0

    Conversation.objects.update(due_at=timezone.now())
    settle()

    assert chat.stored()["status"] == "idle"


def test_a_stopped_conversation_stays_silent_and_its_card_stays_true(chat, api, rita, model, paid, reviewed):
    chat.stop()

    api.of(rita).decide("approve", reviewed)
    settle()

    assert (chat.load(), chat.parts[1]["output"]["text"], len(model.requests)) == (["Pay", ""], "Paid 5.", 1)


@pytest.mark.parametrize("loss", ["user", "access", "model"])
def test_it_does_not_go_on_for_a_user_who_may_no_longer_talk_to_the_agent(api, ada, rita, model, reviewed, loss):
    if loss == "user":
        type(ada).objects.filter(pk=ada.pk).update(is_active=False)
    else:
        Agent.objects.update(**{"access": {"open_to_all": False}, "model": {"model_name": ""}}[loss])

    api.of(rita).decide("deny", reviewed)
    settle()

    assert (Conversation.objects.get().status, Message.objects.get(number=1).state) == ("idle", "failed")
    assert len(model.requests) == 1


def test_a_turn_whose_process_has_died_is_taken_up_and_repeats_no_call(chat, model, refunded):
    model.script = [Use("refund", {"amount": 5}), ["It is ref", Pause()], "It is refunded."]
    begin(chat, "Refund")
    wait_for(lambda: "It is ref" in str(chat.stored()))

    lose_the_process()
    settle()

    assert (chat.load(), refunded) == (["Refund", "It is refunded."], [5])


@pytest.mark.parametrize("was_submitted", [True, False])
def test_a_death_around_the_submission_makes_one_call(chat, model, refunded, was_submitted):
    model.script = [Use("refund", {"amount": 5}), ["Well", Pause()], "Done."]
    begin(chat, "Refund")
    lose_the_process()
    wait_for(turns.is_idle)
    row = Message.objects.get(number=1)
    said = content.of(row)
    said.steps = said.steps[:1]
    vars(said.tool_calls[0]).update(call_id="", status="", text="", is_told=False)
    Message.objects.filter(pk=row.pk).update(content=said.model_dump_json())
    if not was_submitted:
        Call.objects.all().delete(), refunded.clear()

    settle()

    assert (chat.load(), refunded, model.tool_results()) == (["Refund", "Done."], [5], ["Refund 1."])


def test_a_reply_that_keeps_killing_its_process_is_given_up(chat, model):
    model.script = [["Well", Pause()]]
    begin(chat, "Go")
    Message.objects.update(interruptions=conversations.MAX_INTERRUPTIONS)

    lose_the_process()
    settle()

    chat.load()
    assert chat.messages[1]["metadata"]["error"]["code"] == "interrupted"
    assert chat.go_on() == "Go"  # The user can try again.


def test_a_process_that_stops_hands_the_turn_on_before_its_next_call(chat, model, refunded, monkeypatch):
    pause = Pause()
    model.script = [["Well. ", pause, Use("refund", {"amount": 5})], "Done."]
    begin(chat, "Refund")
    with monkeypatch.context() as stopping:
        stopping.setattr(shutdown, "_deadline", [float("inf")])
        pause.go_on.set()
        settle()
        assert (chat.stored()["status"], refunded) == ("running", [])

    settle()

    assert (chat.load(), refunded) == (["Refund", "Well. Done."], [5])


def test_after_a_restore_no_conversation_goes_on(model, reviewed):
    call_command("after_restore", stdout=io.StringIO())
    settle()

    assert (Conversation.objects.get().status, len(model.requests)) == ("idle", 1)


def test_a_webhook_hears_of_it_only_when_no_client_was_waiting(api, shop, rita, model, paid, variable):
    chat = Chat(Api.of_application(shop, "42"))
    with Receiver() as receiver:
        secret = variable("hook_secret", SECRET)
        Webhook.objects.create(
            pk="ops", url=receiver.url, secret=secret, events=["conversation.continued"], tools=["p*"]
        )
        model.script = [Use("pay")]
        chat.say("Pay"), chat.answer(True)
        AgentTool.objects.update(approval="reviewer")
        model.script = [Use("pay")]
        chat.say("Again")

        Api.of(rita).decide("approve", {"id": chat.action["call_id"]})
        settle()
        wait_for(lambda: receiver.got and courier.is_idle())

    [news] = [each["body"] for each in receiver.got]
    assert (news["type"], news["data"].pop("user") != "") == ("conversation.continued", True)
    message = {"id": chat.messages[-1]["id"], "status": "done"}
    assert news["data"] == {
        "id": "c1",
        "agent": "support",
        "external_user_id": "42",
        "status": "idle",
        "message": message,
    }


def test_a_call_that_moves_just_as_the_turn_ends_is_noticed_at_once(chat, reviewed):
    Call.objects.update(status="cancelled", finished_at=timezone.now(), due_at=None, version=99)  # It wakes nothing.

    settle()

    assert chat.stored()["status"] == "idle"


def test_a_waiting_reply_looks_once_at_an_earlier_call_that_the_model_no_longer_sees(chat, api, rita, model, reviewed):
    Conversation.objects.update(first_for_model=2)
    model.script = [Use("pay", {"amount": 6})]
    chat.say("And six")
    attempt = Message.objects.get(number=3).attempt

    api.of(rita).decide("deny", reviewed)
    upkeep.sweep()
    wait_for(lambda: turns.is_idle() or Message.objects.get(number=3).attempt > attempt + 1)

    assert (Message.objects.get(number=3).attempt, chat.stored()["status"]) == (attempt + 1, "waiting")


def test_a_turn_shows_life_while_it_loads_its_libraries(chat, monkeypatch, settings):
    settings.EXULU_HEARTBEAT_SECONDS = 0.05
    load = turns._load

    def slowly():
        due_at = Conversation.objects.get().due_at
        wait_for(lambda: Conversation.objects.get().due_at > due_at)
        return load()

    monkeypatch.setattr(turns, "_load", slowly)

    assert chat.say("Hello") == "Hello"
