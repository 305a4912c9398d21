"""`asgi.wrap` under a real uvicorn, around each of Django's two handlers."""

import functools
import http.client
import json
import select
import socket
from contextlib import ExitStack, closing, contextmanager

import httpx2
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections

from exulu_platform.serving.threads import OnThreads
from tests.support.events import read_events
from tests.support.serving import serving
from tests.support.waiting import wait_for
from tools_app import asgi
from tools_app.api import bodies

EXECUTE = "/api/v1/agents/support/tools/echo/execute"
LIMIT = 1000


@pytest.fixture(params=["wsgi", "asgi"])
def django(request, monkeypatch):
    monkeypatch.setitem(connections.settings["default"], "CONN_MAX_AGE", 0)  # These threads end with the test.
    if request.param == "asgi":
        yield ASGIHandler()
    else:
        with (handler := OnThreads(WSGIHandler(), threads=16)).executor:
            yield handler


@pytest.fixture
def every_path():
    return False


@pytest.fixture
def web(django, every_path, api, offer, settings):
    settings.EXULU_MAX_BODY_BYTES = LIMIT
    settings.EXULU_MAX_WAITERS = 1

    @offer(needs_approval=True)
    def echo(text: str = ""):
        yield text

    with (
        serving(asgi.wrap(django, every_path=every_path)) as url,
        httpx2.Client(base_url=url, headers=api.headers, trust_env=False, timeout=60) as client,
    ):
        yield client


@contextmanager
def unfinished_post(web, path, headers, sent=b""):
    """Sends the start of a request, and never the rest."""
    with closing(http.client.HTTPConnection(web.base_url.host, web.base_url.port, timeout=60)) as connection:
        connection.putrequest("POST", path)
        for name, value in {"Authorization": web.headers["Authorization"], **headers}.items():
            connection.putheader(name, value)
        connection.endheaders(sent)
        yield connection


def refusal(connection):
    with connection.getresponse() as reply:
        return reply.status, json.load(reply)["status"]


OVERSIZED = [
    pytest.param({"Content-Length": 10**9}, b"", id="declared"),
    pytest.param({"Transfer-Encoding": "chunked"}, b"%x\r\n%s\r\n" % (LIMIT + 1, b" " * (LIMIT + 1)), id="chunked"),
]


def test_chunked_body_reaches_the_tool_and_the_wait_gives_its_result(web):
    call = web.post(EXECUTE, content=iter([b'{"inputs": {"te', b'xt": "hello"}}'])).json()

    reply = web.post(f"/api/v1/calls/{call['id']}/approve")

    assert (reply.status_code, reply.json()["result"]) == (200, "hello")


@pytest.mark.parametrize(("headers", "sent"), OVERSIZED)
def test_oversized_body_is_refused_before_it_has_arrived(web, headers, sent):
    with unfinished_post(web, EXECUTE, headers, sent) as connection:
        assert refusal(connection) == (413, 413)


@pytest.mark.parametrize("every_path", [True])
@pytest.mark.parametrize(("headers", "sent"), OVERSIZED)
def test_oversized_body_is_refused_on_other_paths_too(web, headers, sent):
    with unfinished_post(web, "/accounts/login/", headers, sent) as connection:
        assert refusal(connection) == (413, 413)


def test_host_projects_own_paths_keep_their_own_limits(web):
    assert web.post("/healthz", content=b" " * 2 * LIMIT).status_code == 200


def test_waiter_over_the_cap_is_refused_until_another_leaves(web):
    path = f"/api/v1/calls/{web.post(EXECUTE).json()['id']}"

    with web.stream("GET", f"{path}/events") as stream:
        events = read_events(stream.iter_lines())
        assert next(events)["data"]["status"] == "awaiting_approval"
        for refused in web.get(f"{path}/events"), web.get(f"{path}?wait=30"):
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
        assert web.get(path).status_code == 200

    wait_for(lambda: web.get(f"{path}?wait=0.01").status_code == 200)
    assert web.get(path).json()["status"] == "awaiting_approval"


def test_stream_gives_events_as_they_happen_and_ends_with_the_call(web):
    path = f"/api/v1/calls/{web.post(EXECUTE, json={'inputs': {'text': 'hello'}}).json()['id']}"

    with web.stream("GET", f"{path}/events") as stream:
        events = read_events(stream.iter_lines())
        assert next(events)["data"]["status"] == "awaiting_approval"
        web.post(f"{path}/approve", json={"wait": 0})
        rest = list(events)

    assert [event["data"]["result"] for event in rest if event["event"] == "progress"] == ["hello"]
    assert rest[-1]["data"]["status"] == "succeeded"


def test_client_that_leaves_in_the_middle_of_its_body_makes_no_call(web):
    with unfinished_post(web, EXECUTE, {"Content-Length": 100}, b"{}") as connection:
        connection.sock.shutdown(socket.SHUT_WR)
        assert connection.sock.recv(1) == b""

    assert web.get("/api/v1/calls").json()["results"] == []


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Type": "application/json; a*=bogus''%41"},
        {"Content-Type": "application/json; charset=rot13"},
        {"Connection": "Upgrade", "Upgrade": "h2c"},  # This uvicorn is a stock one, and drops the body.
    ],
)
def test_a_request_that_cannot_be_read_as_it_was_sent_is_refused(web, headers):
    reply = web.post(f"{EXECUTE}?a=%41", content=b'{"inputs": {"text": "Hello"}}', headers=headers)

    assert (reply.status_code, reply.json()["code"]) == (400, "malformed")


def test_a_user_who_holds_every_stream_leaves_room_for_another(web, api, bob):
    bobs = api.of(bob).headers
    hers, his = (web.post(EXECUTE, headers=headers).json()["id"] for headers in (api.headers, bobs))

    with web.stream("GET", f"/api/v1/calls/{hers}/events") as stream:
        next(events := read_events(stream.iter_lines()))
        assert web.get(f"/api/v1/calls/{hers}?wait=0.01").status_code == 503
        assert web.get(f"/api/v1/calls/{his}?wait=0.01", headers=bobs).status_code == 200
        events.close()


@pytest.mark.parametrize(("limit", "sent"), [("MAX_BUFFERED_BODIES", LIMIT - 1), ("MAX_REQUESTS", 1)])
def test_stalled_uploads_make_way_for_other_requests(web, monkeypatch, limit, sent):
    monkeypatch.setattr(bodies, limit, 2)
    monkeypatch.setattr(bodies, "SMALL_BYTES", 10)
    monkeypatch.setattr(bodies, "STALLED_SECONDS", 0)

    with ExitStack() as stack:
        post = functools.partial(unfinished_post, web, EXECUTE, {"Content-Length": LIMIT}, b" " * sent)
        stalled = [stack.enter_context(post()) for _ in range(3)]
        [dropped, *_] = wait_for(lambda: select.select([each.sock for each in stalled], [], [], 0)[0])

        assert dropped.recv(12) == b"HTTP/1.1 503"
        assert web.post(EXECUTE, json={"inputs": {"text": "x" * 500}}).status_code == 202


def test_a_small_call_is_taken_when_uploads_fill_the_memory(web, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BUFFERED_BODIES", 0)
    monkeypatch.setattr(bodies, "SMALL_BYTES", 100)

    statuses = [web.post(EXECUTE, json={"inputs": {"text": "x" * size}}).status_code for size in (10, 500)]

    assert statuses == [202, 503]
