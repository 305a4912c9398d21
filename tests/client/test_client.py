"""The client against a real deployment."""

import asyncio
import inspect
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import httpx2
import pytest
from pydantic import SecretStr

from exulu_client import AsyncClient, Client, ClientCredentials, Progress, Refused, UnexpectedReply, shapes
from tests.support.docs import blocks
from tools_app.api import shapes as servers_shapes

SHOP = ClientCredentials("shop", "the-shop-secret", ["tools:read", "tools:call", "tools:approve", "users:delegate"])


def test_the_manuals_first_example(shared_platform, monkeypatch, capsys):
    monkeypatch.setenv("EXULU_URL", shared_platform.url)
    monkeypatch.setenv("EXULU_TOKEN", shared_platform.tokens["ada"])

    exec(blocks("docs/reference/python-client.md", "python")[0], {})
    exec(blocks("client/README.md", "python")[0], {})

    assert capsys.readouterr().out == "succeeded 5\n5\n"


def test_both_clients_have_the_same_methods_and_arguments():
    def methods(cls):
        public = {
            name: each for name, each in inspect.getmembers(cls) if not name.startswith("_") or name == "__init__"
        }
        return {name: list(inspect.signature(each).parameters) for name, each in public.items()}

    assert methods(Client) == methods(AsyncClient)


@pytest.mark.parametrize("name", ["Agent", "Tool", "File", "Action", "Connection", "Erasure"])
def test_shapes_have_the_servers_fields(name):
    assert set(getattr(shapes, name).model_fields) == set(getattr(servers_shapes, name).model_fields)


def test_it_lists_and_searches(client):
    assert [agent.id for agent in client.agents()] == ["inner", "support"]
    assert {tool.id: tool.approval for tool in client.tools("support")}["payout"] == "reviewer"
    assert [tool.id for tool in client.search("support", "add two numbers", limit=1)] == ["add_numbers"]


def test_a_list_goes_through_every_page(client, text):
    made = [client.execute("support", "add_numbers", {"a": n, "b": 0}, conversation=text).id for n in range(52)]

    assert [call.id for call in client.calls(conversation=text)] == made[::-1]


def test_a_call_is_approved_denied_or_cancelled(client, text, runs):
    first, second, third = (client.execute("support", "refund", {"text": text}) for _ in range(3))

    assert (first.is_final, first.action.can_decide) == (False, True)
    assert client.wait(first, seconds=0.05).status == client.wait(first, for_people=False).status == "awaiting_approval"
    ended = [client.approve(first), client.deny(second.id, reason="Too much"), client.cancel(third)]
    assert [call.status for call in ended if call.is_final] == ["succeeded", "denied", "cancelled"]
    assert (ended[1].decision.reason, runs(text)) == ("Too much", 1)


def test_it_waits_for_a_reviewer(client, reviewer, text):
    call = client.execute("support", "payout", {"text": text})

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.wait, call)
        reviewer.approve(call)

    assert waiting.result().result == f"Done: {text}"


def test_it_follows_a_job_and_resumes_after_an_event(client, shared_platform, text):
    call, seen = client.execute("support", "count", {"gate": text}, background=True), []

    for event in client.events(call):
        seen.append(event.result if isinstance(event, Progress) else event.status)
        if seen[-1] == "2":
            (shared_platform.folder / text).touch()

    assert ([each for each in seen if each.isdigit()][:3], seen[-1]) == (["1", "2", "3"], "succeeded")
    assert next(client.events(call, after=2)).number == 3


def test_a_long_result_can_be_had_whole(client):
    call = client.execute("support", "essay")

    assert (call.truncated, len(client.result(call).result)) == (True, 150_000)


def test_files_go_up_and_come_down(client, tmp_path):
    (source := tmp_path / 'für "dich".txt').write_bytes(b"abc" * 700_000)

    uploaded = client.upload(source)
    [loud] = client.execute("support", "shout", {"text": uploaded}).files

    assert (uploaded.name, uploaded.media_type) == (source.name, "text/plain")
    assert client.download(loud, tmp_path / "loud").read_bytes() == b"ABC" * 700_000
    client.delete_file(uploaded)
    assert [file.id for file in client.files() if file.id in (uploaded.id, loud.id)] == [loud.id]
    with pytest.raises(Refused, match="not_found"):
        client.download(uploaded, source)
    assert (source.stat().st_size, len(list(tmp_path.iterdir()))) == (2_100_000, 2)


def test_a_pipe_is_uploaded_and_a_file_over_the_limit_is_refused(client):
    reading, writing = os.pipe()
    os.write(writing, b"piped")
    os.close(writing)

    with os.fdopen(reading, "rb") as pipe:
        assert b"".join(client.chunks(client.upload(pipe, name="a.txt"))) == b"piped"
    with pytest.raises(Refused, match="too_large"):
        client.upload(bytes(20_000_000))


def test_a_refusal_names_its_fields(client):
    with pytest.raises(Refused, match=r"invalid_inputs \(422\).* b") as caught:
        client.execute("support", "add_numbers", {"a": 1})

    assert ([each.field for each in caught.value.errors], caught.value.may_have_happened) == (["b"], False)
    assert "nothing was run" in caught.value.model_output


@pytest.mark.parametrize(
    "id", ["..", "", "x/../add_numbers", "add_numbers/execute?", "add_numbers?", "%2e%2e", "\ud800"]
)
def test_an_id_stays_in_its_segment(client, id):
    with pytest.raises(Refused, match="not_found"):
        client.execute("support", id, {"a": 1, "b": 2})


def test_a_wrong_url_is_named(shared_platform):
    with (
        Client(f"{shared_platform.url}/tools", "token") as client,
        pytest.raises(UnexpectedReply, match="platform's URL"),
    ):
        client.tools("support")


def test_a_lost_reply_does_not_double_the_call(shared_platform, text, runs):
    replies = []

    def lose_the_first(response):
        replies.append(response)
        if len(replies) == 1:
            raise httpx2.ReadError("Connection reset")

    with httpx2.Client(event_hooks={"response": [lose_the_first]}) as http:
        call = Client(shared_platform.url, shared_platform.tokens["ada"], http=http).execute(
            "support", "note", {"text": text}
        )

    assert (call.status, len(replies), runs(text)) == ("succeeded", 2, 1)


def test_an_application_acts_for_its_users(shared_platform, text):
    with Client(shared_platform.url, SHOP) as shop:
        with shop.for_user("Zoë 北") as zoe:
            told = zoe.execute("support", "describe", {"day": date(2026, 1, 1), "password": SecretStr("hunter2")})
        waiting = zoe.execute("support", "issues", {"text": text})

        assert (told.result, waiting.action.key.label) == ("Thursday 7 Zoë 北", "Tracker token")
        assert zoe.set_key("tracker", "her-own-key").calls == [waiting.id]
        assert zoe.wait(waiting).status == "succeeded"
        with pytest.raises(Refused, match="not_found"):
            shop.for_user("bob").get(waiting)
        with pytest.raises(Refused, match="code"):
            zoe.confirm_connection("made-up")


def test_an_application_describes_a_user_and_gets_a_token_for_them(shared_platform, text):
    user = f"Zoë/{text}?"
    with Client(shared_platform.url, SHOP) as shop:
        described = shop.describe_user(user, name="Zoë", email="zoe@example.com")
        token = shop.user_token(user, "support", expires_in=60)
        with Client(shared_platform.url, token.access_token) as theirs:
            call = theirs.execute("support", "refund", {"text": text})

        assert (described.id, described.email, token.expires_in) == (user, "zoe@example.com", 60)
        assert shop.for_user(user).get(call).id == call.id
        assert token.access_token not in repr(token)
        with pytest.raises(ValueError, match="address"):
            shop.user_token("a/../b", "support")


def test_an_applications_token_is_fetched_once_and_replaced_when_revoked(shared_platform):
    sent = []
    with httpx2.Client(event_hooks={"request": [sent.append]}) as http, ThreadPoolExecutor() as pool:
        shop = Client(shared_platform.url, SHOP, http=http, retries=0)
        list(pool.map(shop.tools, ["support"] * 4))
        token = sent[-1].headers["Authorization"].removeprefix("Bearer ")
        http.post(f"{shared_platform.url}/o/revoke_token/", data={"token": token}, auth=("shop", "the-shop-secret"))

        assert shop.tools("support")

    assert [request.url.path for request in sent].count("/o/token/") == 2


def test_a_wrong_secret_is_named(shared_platform):
    with Client(shared_platform.url, ClientCredentials("shop", "wrong")) as shop, pytest.raises(Refused) as caught:
        shop.execute("support", "essay")

    assert (caught.value.code, caught.value.may_have_happened) == ("invalid_client", False)


def test_the_async_client(shared_platform, text, tmp_path):
    async def use():
        async with AsyncClient(shared_platform.url, SHOP) as shop:
            user = shop.for_user(text)
            call, file = await asyncio.gather(user.execute("support", "refund", {"text": text}), user.upload(b"hi"))
            await user.approve(call, wait=0)
            await user.download(file, tmp_path / "hi")
            return [event async for event in user.events(call)][-1].result, [each.id async for each in user.calls()]

    result, calls = asyncio.run(use())

    assert (result, len(calls), (tmp_path / "hi").read_text()) == (f"Done: {text}", 1, "hi")


def test_the_blocking_client_works_inside_an_event_loop_as_in_a_notebook(client):
    async def cell():
        return next(client.events(client.execute("support", "add_numbers", {"a": 1, "b": 1}))).result

    assert asyncio.run(cell()) == "2"
