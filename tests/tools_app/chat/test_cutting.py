"""Editing and regenerating cut the conversation, and make no write a second time."""

import threading

import pytest

from tests.support.api import problem
from tests.support.chat import Chat, user_message
from tests.support.model import Pause, Use
from tests.tools_app.chat.conftest import begin, settle
from tools_app.models import Call, Conversation

REFUND = Use("refund", {"amount": 5})


@pytest.mark.parametrize("again", [{"amount": 5}, {"amount": 5.0}, {"currency": "EUR", "amount": 5}])
def test_regenerating_gives_the_model_the_earlier_call(chat, model, refunded, again):
    model.script = [REFUND, "Done."]
    chat.say("Refund")

    for _ in range(2):
        model.script = [Use("refund", again), "Done again."]
        assert chat.regenerate() == "Done again."

    assert (refunded, chat.load()) == ([5], ["Refund", "Done again."])
    assert all(words in model.tool_results()[0] for words in ("not run again", "Refund 1."))


def test_a_number_is_not_taken_for_a_default_that_is_true(chat, model, offer):
    sent = []

    def notify(copies: bool | int = True):
        sent.append(repr(copies))

    offer(notify)
    model.script = [Use("notify", {}), "Done.", Use("notify", {"copies": 1}), "Done again."]
    chat.say("Notify")

    chat.regenerate()

    assert sent == ["True", "1"]


def test_the_model_is_told_what_the_cut_answer_has_done(chat, model, refunded):
    model.script = [REFUND, "Done.", "It is refunded."]
    chat.say("Refund")

    chat.regenerate()

    assert '- refund {"amount":5}: succeeded' in model.requests[-1]["messages"][-2]["content"]


def test_a_cut_call_is_given_once_and_then_the_user_can_have_another(chat, model, refunded):
    model.script = [REFUND, "Done.", "Which order?", REFUND, "Done.", REFUND, "Done."]
    chat.say("Refund"), chat.regenerate(), chat.say("That one")
    assert refunded == [5]

    chat.say("Once more")

    assert refunded == [5, 5]


def test_an_edit_replaces_the_message_and_cuts_all_after_it(chat, model, refunded):
    model.script = ["Hi.", REFUND, "Done.", "Welcome.", [REFUND, Use("refund", {"amount": 6})], "Both."]
    chat.say("Hello"), chat.say("Refund 5"), chat.say("Thanks")

    assert chat.edit(2, "Refund 5 and 6") == "Both."

    assert (chat.load(), refunded) == (["Hello", "Hi.", "Refund 5 and 6", "Both."], [5, 6])


def test_an_edit_that_is_sent_twice_makes_one_turn_and_renames_the_conversation(chat, model):
    chat.say("One")

    assert [chat.edit(0, "Two") for _ in range(2)] == ["Two", "Two"]
    assert (len(model.requests), chat.stored()["title"]) == (2, "Two")


def test_regenerating_during_a_turn_takes_its_place(chat, model, refunded):
    model.script = [REFUND, ["It is", Pause()], REFUND, "Done."]
    begin(chat, "Refund")

    assert chat.go_on(trigger="regenerate-message") == "Done."
    settle()
    assert (chat.load(), refunded) == (["Refund", "Done."], [5])


def test_regenerating_while_the_call_is_still_being_checked_runs_it_once(chat, model, offer):
    checks, sent, both_are_in = [], [], threading.Event()

    def slowly(inputs, ctx):
        checks.append(1)
        if len(checks) == 2:
            both_are_in.set()
        return not both_are_in.wait(30)

    offer(lambda: sent.append(1) or "Sent.", id="send", needs_approval=slowly)
    model.script = [Use("send"), Use("send"), "Done.", "Done."]  # The cut turn may ask once more before it ends.
    begin(chat, "Send", until="tool-input-available")

    assert chat.go_on(trigger="regenerate-message") == "Done."
    settle()
    assert (sent, Call.objects.count()) == ([1], 1)


def test_regenerating_a_conversation_that_is_not_stored_makes_no_second_call_either(chat, model, refunded):
    model.script = [REFUND, "Done.", REFUND, "Done."]
    chat.say("Refund")
    Conversation.objects.all().delete()

    assert (chat.regenerate(), refunded) == ("Done.", [5])


def test_a_cut_call_that_waits_for_a_reviewer_is_asked_once_and_its_end_is_told(chat, api, rita, model, paid, reviewed):
    model.script = ["It waits."]
    chat.regenerate()
    model.script = [Use("pay", {"amount": 5}), "Paid."]
    chat.regenerate()
    assert chat.action["call_id"] == reviewed["id"]

    api.of(rita).decide("approve", reviewed)
    settle()

    assert (chat.load(), paid) == (["Pay", "Paid."], [5])


def test_an_imported_read_is_made_anew(chat, model, offer):
    reads = []
    vars(offer(lambda: reads.append(1) or len(reads), id="stock"))["only_reads"] = True
    model.script = [Use("stock"), "One.", Use("stock")]
    chat.say("Stock?")

    assert chat.regenerate() == "2"


@pytest.mark.parametrize("act", ["regenerate", "regenerate by id", "edit"])
def test_a_page_that_is_behind_cuts_nothing_that_it_has_not_seen(api, chat, act):
    chat.say("One")
    other_tab = Chat(api)
    other_tab.say("Two")
    question, answer = chat.messages

    bodies = {
        "regenerate": {"trigger": "regenerate-message", "messages": [question]},
        "regenerate by id": {"trigger": "regenerate-message", "messages": [question], "messageId": answer["id"]},
        "edit": {"messages": [user_message("Three", id=question["id"])], "messageId": question["id"]},
    }
    seen = {} if act == "regenerate" else {"last_seen": answer["id"]}

    assert problem(chat.post(**bodies[act], **seen)) == (409, "conversation_changed")
    assert chat.load() == ["One", "One", "Two", "Two"]


def test_a_page_that_is_behind_does_not_bring_a_deleted_conversation_back(api, chat):
    chat.say("One")
    api.request("DELETE", f"{chat.path}/c1")
    answer = chat.messages.pop()

    reply = chat.post(trigger="regenerate-message", last_seen=answer["id"])

    assert (problem(reply), Conversation.objects.count()) == ((404, "not_found"), 0)


def test_an_answer_to_a_reply_that_was_cut_elsewhere_approves_nothing(api, chat, model, paid):
    model.script = [Use("pay"), "No need."]
    chat.say("Pay")
    other_tab = Chat(api)
    other_tab.load(), other_tab.regenerate()
    chat.parts[1].update(state="approval-responded", approval={**chat.parts[1]["approval"], "approved": True})

    assert (problem(chat.post()), paid) == ((409, "conversation_changed"), [])


def test_regenerating_keeps_the_project_and_items_that_came_with_the_message(chat, model, refunded):
    model.script = [REFUND, "Done.", REFUND, "Done."]
    chat.messages.append(user_message("Refund"))
    chat.go_on(project="shop", items=["order-1"])

    assert (chat.regenerate(), refunded) == ("Done.", [5])


def test_the_model_is_not_invited_to_repeat_inputs_that_it_is_shown_only_in_part(chat, model, offer):
    @offer
    def send(body: str):
        return "Sent."

    model.script = [Use("send", {"body": "word " * 200}), "Done.", "It is sent."]
    chat.say("Send")

    chat.regenerate()

    note = model.requests[-1]["messages"][-2]["content"]
    assert ("- send" in note, "won't run twice" in note) == (True, False)
