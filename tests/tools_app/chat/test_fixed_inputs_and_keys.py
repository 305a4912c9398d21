"""What the user sees in a chat and the model doesn't: fixed inputs, and the page that asks for a key."""

import pytest
from pydantic import BaseModel, SecretStr

from tests.support.model import Use
from tools_app import ToolContext, UserKey
from tools_app.models import AgentTool


class Body(BaseModel):
    title: str = ""
    labels: list[str]


@pytest.fixture
def ran(offer):
    ran = []

    @offer(needs_approval=True, row={"fixed": {"owner": "acme", "body.labels": ["from-bot"]}})
    def report(owner: str, body: Body, token: SecretStr | None = None):
        ran.append((owner, body.labels, token and token.get_secret_value()))
        return "Reported."

    return ran


def asked(chat):
    return next(part for part in chat.parts if part.get("state") == "approval-requested")["input"]


def test_the_user_approves_the_fixed_inputs_and_the_model_never_sees_them(chat, model, ran):
    model.script = [Use("report", {"body": {"title": "Bug"}, "token": "hunter2"})]
    chat.say("Report")
    assert asked(chat) == {"owner": "acme", "body": {"title": "Bug", "labels": ["from-bot"]}, "token": "***"}

    assert chat.answer(True) == "Reported."
    chat.say("Thanks")

    assert ran == [("acme", ["from-bot"], "hunter2")]
    assert not any(word in str(model.requests) for word in ("acme", "owner", "labels", "from-bot"))
    assert "hunter2" not in str(chat.messages)


def test_an_approval_from_before_they_changed_runs_nothing(chat, model, ran):
    model.script = [Use("report")]
    chat.say("Report")

    AgentTool.objects.update(fixed={"owner": "other", "body.labels": []})

    assert ("has changed since the call was made" in chat.answer(True), ran) == (True, [])


def test_an_agent_that_is_asked_by_another_never_sees_them_either(chat, model, billing, paid):
    billing.tools.update(fixed={"amount": 4711})
    model.script = [Use("ask_billing", {"message": "Pay"}), Use("pay"), "Done."]
    chat.say("Pay")
    assert asked(chat) == {"amount": 4711}

    assert (chat.answer(True), paid) == ("Done.", [4711])
    assert "amount" not in str(model.requests)


def test_renaming_an_alias_while_an_approval_waits_harms_nothing(chat, model, ran):
    AgentTool.objects.update(alias="file_bug")
    model.script = [Use("file_bug")]
    chat.say("Report")

    AgentTool.objects.update(alias="open_ticket")

    assert (chat.answer(True), len(ran)) == ("Reported.", 1)
    assert "acme" not in str(model.requests)


def test_a_key_is_entered_on_our_page_and_the_turn_goes_on(chat, model, offer, ada, client):
    @offer(user_key=UserKey("tracker", "Tracker token"))
    def issues(ctx: ToolContext):
        return f"Sent {ctx.user_key}"

    model.script = [Use("issues")]
    chat.say("Issues?")
    assert chat.action["key"] == {"label": "Tracker token", "help_url": None}
    assert chat.answer(True) == ""  # There is no key yet, so it asks again.
    client.force_login(ada)

    client.post(chat.action["url"], {"key": "adas-key"})

    assert chat.answer(True) == "Sent ***"
    assert "adas-key" not in str([model.requests, chat.messages])


def test_an_input_that_is_the_callers_is_approved_by_them_and_never_seen_by_the_model(chat, model, ran):
    AgentTool.objects.update(fixed={"body.labels": []}, from_user={"owner": "email"})
    model.script = [Use("report")]
    chat.say("Report")
    assert asked(chat)["owner"] == "ada@example.com"

    assert chat.answer(True) == "Reported."

    assert ran == [("ada@example.com", [], None)]
    assert "owner" not in str(model.requests)


@pytest.mark.parametrize("change", [{"enabled": False}, {"fixed": {}}])
def test_the_model_is_not_told_the_fixed_inputs_of_a_cut_call(chat, model, ran, change):
    model.script = [Use("report", {"body": {"title": "Bug"}})]
    chat.say("Report"), chat.answer(True)
    AgentTool.objects.update(**change)

    chat.regenerate()

    told = str(model.requests[-1]["messages"])
    assert ("- report" in told, "acme" in told) == (True, False)
