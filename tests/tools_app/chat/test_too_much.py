"""What a model can't or won't take doesn't end the conversation."""

import json

import pytest

from tests.support.model import Refusing
from tests.tools_app.chat.test_attachments import attach
from tools_app.chat import window


def refusing(is_too_much, status=400):
    return [lambda request: status if is_too_much(json.dumps(request["messages"])) else "Fine."] * 100


@pytest.mark.parametrize("status", [400, 500])
def test_a_picture_that_the_model_refuses_is_left_out_from_then_on(chat, model, status):
    attach(chat, "good.jpg", "image/jpeg", b"\xff\xd8\xff\xe0")
    chat.go_on()
    model.script = refusing(lambda sent: "image/png" in sent.replace("(image/png", ""), status)
    attach(chat, "bad.png", "image/png", b"\x89PNG")

    assert chat.go_on() == "Fine."
    assert chat.messages[-1]["metadata"]["notices"] == [
        "The model can't take the file bad.png, so it was not shown it."
    ]

    model.requests.clear()
    assert (chat.say("And now?"), len(model.requests)) == ("Fine.", 1)
    assert "data:image/jpeg" in str(model.requests)


def test_a_conversation_that_is_too_long_goes_on_without_its_start(chat, model):
    for number in range(6):
        chat.say(f"{number}" * 200)
    model.script = refusing(lambda sent: len(sent) > 2000)

    assert chat.say("Last") == "Fine."
    assert "no longer sees the earlier messages" in chat.messages[-1]["metadata"]["notices"][0]

    model.requests.clear()
    assert (chat.say("More"), len(model.requests), len(chat.load())) == ("Fine.", 1, 16)
    assert all(words in str(model.requests) for words in ("earlier messages are left out", "Last"))


def test_one_message_that_is_too_long_fails_alone(chat, model):
    model.script = refusing(lambda sent: len(sent) > 2000)

    assert "Try a shorter message" in chat.say("x" * 3000)
    assert chat.say("Short") == "Fine."


def test_the_model_gets_only_the_latest_messages_and_is_told_so(chat, model, monkeypatch):
    monkeypatch.setattr(window, "LEAST_MESSAGES", 4)
    for number in range(6):
        chat.say(f"Message {number}")

    sent = [each["content"] for each in model.requests[-1]["messages"][1:]]

    assert "earlier messages are left out" in sent[0]
    assert sent[1:] == [f"Message {number}" for number in (3, 3, 4, 4, 5)]


def test_a_models_refusal_is_shown_as_one(chat, model):
    model.script = [Refusing("I can't help with that.")]

    assert chat.say("Help") == "The model refused to answer. I can't help with that."
    assert chat.stored()["messages"][1]["metadata"]["error"]["code"] == "refused"
    assert chat.say("Fine") == "Fine"
