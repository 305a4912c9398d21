"""An alias changes under a stored conversation. The model knew `refund` as `pay_back`."""

import pytest

from tests.support.model import Use
from tests.tools_app.chat.conftest import settle
from tests.tools_app.crossings.conftest import ADMIN, last_call, set_up
from tools_app.models import Call, Conversation


@pytest.fixture
def charged(offer, refund):
    set_up("refund", alias="pay_back")
    charged = []

    @offer
    def charge(amount: int):
        charged.append(amount)
        return f"Charged {amount}."

    return charged


@pytest.fixture(params=["renamed", "removed", "given away"])
def change_the_alias(request, charged):
    def change():
        """Gives the name that `refund` now has."""
        alias = "give_back" if request.param == "renamed" else ""
        set_up("refund", alias=alias)
        if request.param == "given away":
            set_up("charge", alias="pay_back")
        return alias or "refund"

    return change


def names_in(request):
    return [use["function"]["name"] for message in request["messages"] for use in message.get("tool_calls") or ()]


def test_an_approval_runs_the_tool_that_was_asked_for(chat, model, change_the_alias, paid, charged, root):
    set_up("refund", approval="user")
    model.script = [Use("pay_back", {"amount": 5})]
    chat.say("Refund")
    name = change_the_alias()
    chat.load()

    assert chat.answer(True) == "Refunded 5."
    assert (paid, charged) == ([5], [])
    assert names_in(model.requests[-1]) == [name]
    assert "Refunded 5." in root.get(f"{ADMIN}/conversation/{Conversation.objects.get().pk}/change/").text


def test_the_turn_goes_on_by_itself_after_a_review(chat, model, change_the_alias, two_for_large, reviewers, paid):
    model.script = [Use("pay_back", {"amount": 500})]
    chat.say("Refund")
    change_the_alias()
    for reviewer in reviewers:
        reviewer.decide("approve", last_call())
    settle()

    assert (chat.load()[-1], paid) == ("Refunded 500.", [500])


def test_regenerating_names_the_tool_as_it_is_now_and_repeats_nothing(chat, model, change_the_alias, paid, charged):
    model.script = [Use("pay_back", {"amount": 5})]
    chat.say("Refund")
    name = change_the_alias()
    model.script = [Use(name, {"amount": 5})]

    assert "Refunded 5." in chat.regenerate()
    assert (paid, charged, Call.objects.count()) == ([5], [], 1)
    assert f"- {name} " in str(model.requests[-2]["messages"])


def test_a_name_that_changes_hands_while_the_model_thinks_runs_no_other_tool(chat, model, change_the_alias, charged):
    def thinking(request):
        change_the_alias()
        return Use("pay_back", {"amount": 5})

    model.script = [thinking]
    chat.say("Refund")

    assert charged == []
