"""Conversations, connections and erasure, against a real deployment."""

import asyncio

import pytest

from exulu_client import AsyncClient, Client, ClientCredentials, Refused
from tests.support.docs import blocks
from tests.support.model import Pause, Use


@pytest.fixture
def model(shared_platform):
    shared_platform.inner_model.requests.clear()
    yield shared_platform.inner_model
    shared_platform.inner_model.script.clear()


def test_a_conversation_is_held_listed_read_and_deleted(client, model, text):
    model.script, key = ["Hello.", "Bye."], f"shop/{text}"

    first, again = (client.chat("inner", key, "Hi", idempotency_key="one") for _ in range(2))
    client.chat("inner", key, "Read this", files=[client.upload(b"Wet", name="notes.txt")])

    assert (first.text, first.status, first.usage.output_tokens, again) == ("Hello.", "done", 5, first)
    assert "notes.txt" in str(model.requests[-1])
    assert [each.text for each in client.conversation("inner", key).messages] == ["Hi", "Hello.", "Read this", "Bye."]
    assert next((each.id, each.title) for each in client.conversations("inner")) == (key, "Hi")
    client.delete_conversation("inner", key)
    with pytest.raises(Refused, match="not_found"):
        client.conversation("inner", key)


@pytest.mark.parametrize(("said", "times"), [("y", 1), ("n", 0)])
def test_the_manuals_example_answers_an_approval(client, model, text, runs, capsys, said, times):
    model.script = [Use("refund", {"text": text}), "Settled."]
    example = next(each for each in blocks("docs/reference/python-client.md", "python") if "client.chat(" in each)

    exec(example.replace('"support", "order-7"', f'"inner", "{text}"'), {"client": client, "input": lambda _: said})

    assert (capsys.readouterr().out, runs(text)) == ("Settled.\n", times)


def test_it_waits_until_the_conversation_has_gone_on_by_itself(client, model, text):
    model.script = [Use("refund", {"text": text}), Use("refund", {"text": "more"})]
    reply = client.chat("inner", text, "Refund")
    assert client.wait_for_reply(reply, seconds=0) == reply

    client.approve(reply.questions[0].call_id)
    reply = client.wait_for_reply(reply)

    assert [(each.status, each.output) for each in reply.tool_calls] == [
        ("succeeded", f"Done: {text}"),
        ("awaiting_approval", None),
    ]
    assert client.answer(reply, reply.questions[0], approved=False).status == "done"


def test_a_reply_is_streamed_resumed_stopped_and_retried(client, model, text):
    pause = Pause()
    model.script = [["One, ", pause, "two."], 401, "Three."]
    pieces = client.stream_chat("inner", text, "Count")
    assert next(pieces) == "One, "
    pieces.close()

    resumed = client.resume("inner", text)
    assert next(resumed) == "One, "
    assert client.stop("inner", text).status == "idle"
    [reply] = resumed
    pause.go_on.set()

    assert (reply.status, reply.text, list(client.resume("inner", text))) == ("stopped", "One, ", [])
    failed = client.retry(reply)
    assert (failed.status, "refused the key" in failed.error.message) == ("failed", True)
    assert client.retry(failed).text.endswith("Three.")


def test_the_async_client_streams(shared_platform, model, text):
    async def stream():
        async with AsyncClient(shared_platform.url, shared_platform.tokens["ada"]) as client:
            return [each async for each in client.stream_chat("inner", text, "Go")]

    model.script = [["Trying.", Use("nothing")], ["It ", "failed."]]

    *pieces, reply = asyncio.run(stream())

    assert "".join(pieces) == reply.text == "Trying.\n\nIt failed."


@pytest.mark.parametrize("key", ["", "a/../b", "a/stop", "a/stream"])
def test_an_id_that_would_name_something_else_is_refused(client, key):
    with pytest.raises(ValueError, match="can't be written into an address"):
        client.chat("inner", key, "Hi")


def test_an_applications_user_connects_disconnects_and_is_erased(shared_platform, text):
    credentials = ClientCredentials("shop", "the-shop-secret", ["tools:call", "users:delegate"])
    with Client(shared_platform.url, credentials) as shop:
        customer = shop.for_user(text)
        customer.set_key("tracker", "a-key-of-theirs")
        assert [each.provider for each in customer.connections()] == ["tracker"]
        customer.disconnect("tracker")
        assert list(customer.connections()) == []

        assert [shop.erase_user(text).found for _ in range(2)] == [True, False]
