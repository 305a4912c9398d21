"""After a cut, a model asks another agent again in other words. That agent makes no write a second time."""

import pytest

from tests.support.model import Pause, Use
from tests.support.waiting import wait_for
from tests.tools_app.chat.conftest import begin, settle
from tools_app.models import AgentTool, Call


def asking(words):
    return [Use("ask_billing", {"message": words}), Use("refund", {"amount": 5}), "Refunded.", "Done."]


@pytest.fixture(autouse=True)
def _billing_refunds(billing, refunded):
    AgentTool.objects.filter(tool_id="refund").update(agent=billing)


def test_it_gets_the_earlier_call_once_and_then_the_user_can_have_another(chat, model, refunded):
    model.script = asking("Refund 5")
    chat.say("Refund")

    for words in ("Please refund 5", "Give 5 back"):
        model.script = asking(words)
        assert (chat.regenerate(), refunded) == ("Done.", [5])
        assert "not run again" in model.requests[-2]["messages"][-1]["content"]

    model.script = asking("Another 5")
    assert (chat.say("Once more"), refunded) == ("Done.", [5, 5])


def test_a_reviewer_is_not_asked_twice(chat, model):
    AgentTool.objects.filter(tool_id="pay").update(approval="reviewer")
    model.script = [Use("ask_billing", {"message": "Pay"}), Use("pay")]
    chat.say("Pay")

    model.script = [Use("ask_billing", {"message": "Please pay"}), Use("pay"), "It waits.", "Wait."]

    assert (chat.regenerate(), Call.objects.filter(tool_id="pay").count()) == ("Wait.", 1)


def test_it_makes_no_write_while_it_still_answers_the_earlier_question(chat, model, refunded):
    pause = Pause()
    model.script = [Use("ask_billing", {"message": "Refund 5"}), ["Well", pause, Use("refund", {"amount": 5})]]
    begin(chat, "Refund", until="tool-input-available")
    wait_for(lambda: len(model.requests) == 2)

    model.script = asking("Please refund 5")
    chat.go_on(trigger="regenerate-message")
    pause.go_on.set()
    settle()

    assert refunded == [5]
