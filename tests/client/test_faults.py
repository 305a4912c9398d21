"""The client against a server that misbehaves as each test tells it to."""

import importlib
import json
import pickle
import sys
import traceback
from contextlib import ExitStack

import pytest

from exulu_client import Client, ClientCredentials, ExuluError, Refused, UnexpectedReply, Unreachable
from exulu_client.adapting import AgentTools
from exulu_client.wire import BlockingWire
from tests.support.environment import free_port
from tests.support.loopback import LoopbackServer, Replying

TOKEN = "very-secret-token"
NOW = "2026-01-01T00:00:00Z"
RUNNING = dict(id="1", agent="a", tool="t", status="running", inputs={}, model_output="", created_at=NOW)  # noqa: C408
DONE = {**RUNNING, "status": "succeeded", "finished_at": NOW}
HTML = {"Content-Type": "text/html"}
STREAM = {"Content-Type": "text/event-stream"}


class Scripted(Replying):
    """Each request takes the next step: the arguments of `reply`, or a function of the handler. The last one stays."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        self.close_connection, script = True, self.server.script
        step = script.pop(0) if len(script) > 1 else script[0]
        step(self) if callable(step) else self.reply(*step[:2], {"Connection": "close", **dict(*step[2:])})

    do_GET = do_POST = do_DELETE = answer  # noqa: N815


def hang_up(handler):
    pass


def problem(status, code, retry_after=None):
    headers = {"Content-Type": "application/problem+json", **({"Retry-After": retry_after} if retry_after else {})}
    return status, {"code": code, "detail": "No."}, headers


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    async def note(self, seconds):
        noted.append(seconds)

    noted = []
    monkeypatch.setattr(BlockingWire, "sleep", note)
    return noted


@pytest.fixture
def requests():
    return []


@pytest.fixture
def facing(requests):
    with ExitStack() as stack:

        def facing(*script, token=TOKEN, **options):
            server = stack.enter_context(LoopbackServer(Scripted))
            server.script, server.requests = list(script), requests
            return stack.enter_context(Client(server.url, token, **options))

        yield facing


def test_with_the_platform_down_no_call_was_made(pauses):
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, TOKEN) as client, pytest.raises(Unreachable, match=f"{url} can't be reached.*refused") as caught:
        client.execute("a", "t")

    assert (caught.value.may_have_happened, len(pauses), pauses == sorted(pauses)) == (False, 4, True)


def test_every_attempt_has_the_same_key(facing, requests, pauses):
    client = facing(hang_up, (502, b"", HTML), problem(429, "rate_limited", "7"), (200, DONE))

    assert client.execute("a", "t").is_final
    assert (len(requests), len({each.headers["Idempotency-Key"] for each in requests}), pauses[-1]) == (4, 1, 7)


@pytest.mark.parametrize("last", [hang_up, problem(500, "server_error"), problem(401, "unauthenticated")])
def test_an_error_after_a_lost_reply_gives_the_key_to_ask_again(facing, requests, last):
    with pytest.raises(ExuluError, match="may have been made") as caught:
        facing(hang_up, last).execute("a", "t")

    copy = pickle.loads(pickle.dumps(caught.value))
    assert copy.idempotency_key == requests[0].headers["Idempotency-Key"]
    assert copy.idempotency_key in str(copy)


def test_a_server_that_hangs_is_given_up(facing):
    with pytest.raises(Unreachable, match=r"ReadTimeout.*may have been made"):
        facing(lambda handler: handler.server.closing.wait(), timeout=0.2, retries=0).execute("a", "t", wait=0)


@pytest.mark.parametrize(
    "reply",
    [
        problem(429, "quota_exceeded", "1"),
        problem(429, "rate_limited", "61"),
        problem(429, "rate_limited", "Fri, 01 Jan 2100 00:00:00 GMT"),
    ],
)
def test_a_quota_or_a_long_pause_is_not_waited_out(facing, requests, pauses, reply):
    with pytest.raises(Refused) as caught:
        facing(reply).execute("a", "t")

    assert (len(requests), pauses, caught.value.retry_after > 0, caught.value.may_have_happened) == (1, [], True, False)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((502, b"<html><title>Bad Gateway</title>", HTML), "502 with a page called 'Bad Gateway'. A proxy"),
        ((200, b"<title>Sign in</title>", HTML), "200 with a page called 'Sign in'"),
        ((302, b"", {"Location": "/login?next=1"}), "redirect to '/login'"),
        ((400, f"Bad header: Bearer {TOKEN}".encode(), HTML), r"Bearer \*\*\*"),
        ((200, {"echo": TOKEN}), "answered 200"),
        ((200, [1]), "answered 200"),
        (lambda handler: handler.go_on_for_ever(b"x" * 65536, "text/html"), "text/html that begins"),
    ],
)
@pytest.mark.parametrize("use", [lambda c: c.get("1"), lambda c: list(c.events("1")), lambda c: list(c.chunks("1"))])
def test_somebody_elses_reply_is_named_and_shows_no_token(facing, reply, words, use):
    with pytest.raises(UnexpectedReply, match=words) as caught:
        use(facing(reply))

    assert TOKEN not in "".join(traceback.format_exception(caught.value))


def test_no_repr_or_complaint_shows_a_secret(facing):
    credentials = ClientCredentials("shop", TOKEN)
    shown = [credentials, facing(token=credentials), vars(facing()._core)]
    for url, token in [("http://127.0.0.1", f"{TOKEN}\nx"), (f"http://ada:{TOKEN}@127.0.0.1", "t"), (TOKEN, "t")]:
        with pytest.raises(ValueError, match=r"The (token|platform's URL)") as caught:
            Client(url, token)
        shown.append(caught.value)

    assert TOKEN not in repr(shown)


@pytest.mark.parametrize(
    ("url", "token", "words"),
    [
        ("", "t", "set EXULU_URL"),
        ("localhost:8000", "t", "must begin with http"),
        ("http://localhost:80000", "t", "port"),
        ("http://localhost/?page=1", "t", "query"),
        ("http://localhost", "", "set EXULU_TOKEN"),
        ("http://localhost", "to\nken", "line break"),
    ],
)
def test_a_bad_url_or_token_is_named(url, token, words):
    with pytest.raises(ValueError, match=words):
        Client(url, token)


def test_a_token_may_be_pasted_from_a_header(facing, requests):
    facing((200, DONE), token=f"Bearer {TOKEN}\r\n").get("1")

    assert requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize(
    ("extra", "needed"),
    [("langgraph", "langchain_core.messages"), ("openai-agents", "agents"), ("pydantic-ai", "pydantic_ai")],
)
def test_a_missing_extra_is_named(monkeypatch, extra, needed):
    adapter = f"exulu_client.{extra.replace('-', '_')}"
    monkeypatch.delitem(sys.modules, adapter, raising=False)
    monkeypatch.setitem(sys.modules, needed, None)

    with pytest.raises(ImportError, match=rf"client\[{extra}\]"):
        importlib.import_module(adapter)


def test_a_step_that_has_just_been_decided_is_not_asked_about_again(facing):
    paused = {**RUNNING, "status": "awaiting_approval", "action": {"type": "approval", "call": "2"}}
    source = AgentTools(facing((202, paused), (200, {**RUNNING, "id": "2"}), (200, DONE)), "a", seconds=30)

    now = source.run_sync(source.ask("t", {}, "key"))

    assert (now.waiting, now.call.status) == (None, "succeeded")


@pytest.mark.parametrize("user", [None, "", " bob", "a\r\nb", "x" * 256])
def test_a_user_id_that_would_not_arrive_as_it_is_is_refused(facing, user):
    with pytest.raises(ValueError, match="A user's id"):
        facing().for_user(user)


def test_a_token_is_renewed_when_it_runs_out(facing, requests):
    grants = [(200, {"access_token": name, "expires_in": seconds}) for name, seconds in [("old", 0), ("new", 3600)]]
    client = facing(grants[0], (200, DONE), grants[1], (200, DONE), token=ClientCredentials("shop", TOKEN))

    for _ in range(3):
        client.get("1")

    assert [each.headers["Authorization"] for each in requests] == [None, "Bearer old", None, *["Bearer new"] * 2]


def test_a_newer_servers_fields_and_statuses_are_taken(facing):
    newer = [{**RUNNING, "status": "thinking", "action": {"type": "payment"}}, {**DONE, "status": "void", "cost": 3}]

    call = facing(*[(200, each) for each in newer]).wait("1")

    assert (call.status, call.cost) == ("void", 3)


def test_the_next_page_is_asked_of_the_same_server(facing, requests):
    first = {"results": [DONE], "next": f"http://127.0.0.1:{free_port()}/elsewhere?cursor=a%3D"}

    assert len(list(facing((200, first), (200, {"results": [DONE], "next": None})).calls())) == 2
    assert requests[1].path == "/api/v1/calls?cursor=a%3D"


def test_a_broken_stream_is_resumed_with_nothing_lost_or_repeated(facing, requests):
    def progress(number):
        return f'id: {number}\nevent: progress\ndata: {{"result": "{number}"}}\n\n'

    running, done = (f"event: status\ndata: {json.dumps(call)}\n\n" for call in (RUNNING, {**DONE, "x": "y" * 2**21}))
    first = running + progress(1) + "event: novelty\ndata: ?\n\n" + progress(2)[:-5]
    client = facing((200, first.encode(), STREAM), hang_up, (200, (running + progress(2) + done).encode(), STREAM))

    assert [event.result or event.status for event in client.events("1")] == ["running", "1", "2", "succeeded"]
    assert [each.headers["Last-Event-ID"] for each in requests] == ["0", "1", "1"]


def test_a_stream_that_never_says_anything_is_given_up(facing):
    with pytest.raises(Unreachable, match="closed the stream"):
        list(facing((200, b"", STREAM)).events("1"))


def test_a_broken_download_goes_on_and_never_leaves_half_a_file(facing, tmp_path):
    headers = {"Content-Disposition": "attachment", "Content-Length": 6}
    half, whole = (200, b"abc", headers), (200, b"abcdef", headers)

    assert b"".join(facing(half, whole).chunks("1")) == b"abcdef"
    with pytest.raises(Unreachable):
        facing(half).download("1", tmp_path / "file")
    assert list(tmp_path.iterdir()) == []


def test_an_upload_that_may_have_arrived_is_not_repeated(facing, requests):
    with pytest.raises(Unreachable, match="may have taken effect"):
        facing(problem(429, "rate_limited", "1"), hang_up).upload(b"abc")

    assert len(requests) == 2


def test_a_deletion_whose_reply_was_lost_succeeds(facing, requests):
    facing(hang_up, problem(404, "not_found")).delete_file("1")

    assert len(requests) == 2


def reply_stream(*deltas, id="r"):
    chunks = [{"type": "start", "messageId": id}, *({"type": "text-delta", "id": "t", "delta": it} for it in deltas)]
    return 200, "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode(), STREAM


def stored_reply(status, text):
    metadata, part = {"createdAt": NOW, "status": status}, {"type": "text", "id": "t", "text": text}
    reply = {"id": "r", "role": "assistant", "metadata": metadata, "parts": [part]}
    return 200, {"id": "c", "title": "", "status": "running", "updated_at": NOW, "messages": [reply]}


def test_a_broken_reply_goes_on_with_no_word_lost_or_repeated(facing, requests):
    running = stored_reply("running", "a")
    streams = [reply_stream("ab"), running, reply_stream("a", "bc"), running, reply_stream("other", id="later")]

    *pieces, reply = facing(hang_up, *streams, stored_reply("done", "abcd")).stream_chat("a", "c", "Hi")

    assert (pieces, reply.text) == (["ab", "c", "d"], "abcd")
    first, second = (each.headers["Idempotency-Key"] for each in requests if each.command == "POST")
    assert first == second


def test_an_error_after_a_message_has_arrived_gives_its_key(facing, requests):
    with pytest.raises(Unreachable) as raised:
        facing(reply_stream("a"), hang_up).chat("a", "c", "Hi")

    assert (raised.value.may_have_happened, raised.value.idempotency_key) == (
        True,
        requests[0].headers["Idempotency-Key"],
    )
