"""A source that misbehaves fails its own calls, says what may have happened, and costs nothing else."""

import json
import logging
import threading

import pytest

from tests.support.environment import free_port
from tests.support.mcp_server import McpServer
from tests.support.waiting import wait_for
from tests.tools_app.files.conftest import content_of
from tests.tools_app.sources.conftest import error_of
from tools_app.models import Source
from tools_app.runtime import addresses, masking
from tools_app.sources.mcp import connection, pool

MAY_HAVE_HAPPENED = "may have happened"


def hang_up(request):
    """It has read the request, and gives no answer."""


def test_a_source_that_is_down_fails_its_own_calls_and_no_others(server, connect, offer, api):
    server.add("save")
    connect(server.address)
    Source.objects.update(url=f"http://127.0.0.1:{free_port()}/mcp")
    Source.objects.get().save()
    offer(lambda: "fine", id="local")

    call = api.call("notes_save")

    assert error_of(call) == "source_unavailable"
    assert "Nothing was sent" in call["model_output"]
    assert MAY_HAVE_HAPPENED not in call["model_output"]
    assert len(api.get("/agents/support/tools").json()["results"]) == 2
    assert api.call("local")["result"] == "fine"


@pytest.mark.parametrize("stateful", [False, True])
def test_a_write_whose_connection_is_lost_is_never_sent_again(server, connect, api, stateful):
    server.stateful = stateful
    server.add("pay", hang_up)
    server.add("look", read_only=True)
    connect(server.address)

    call = api.call("notes_pay")

    assert (error_of(call), len(server.calls)) == ("outcome_unknown", 1)
    assert MAY_HAVE_HAPPENED in call["model_output"]
    assert api.call("notes_look")["result"] == "done"


def test_a_read_whose_connection_is_lost_is_sent_once_more(server, connect, api):
    server.add("look", lambda request: "found" if len(server.calls) > 1 else None, read_only=True)
    server.add("never", hang_up, read_only=True)
    connect(server.address)

    assert api.call("notes_look")["result"] == "found"
    assert (error_of(api.call("notes_never")), len(server.calls)) == ("source_unavailable", 4)


REPLIES = {
    "garbage": lambda http: http.reply(200, b"\x00\xff<html>"),
    "a page": lambda http: http.reply(200, b"<html>", {"Content-Type": "text/html"}),
    "other JSON": lambda http: http.reply(200, {"ok": True}),
    "a crash": lambda http: http.reply(500, b"Oops"),
    "a proxy's time-out": lambda http: http.reply(504, b"<html>"),
    "no end": lambda http: http.go_on_for_ever(b" " * 65536),
    "an event with no end": lambda http: http.go_on_for_ever(b"data: " + b"x" * 65536 + b"\n", "text/event-stream"),
    "comments with no end": lambda http: http.go_on_for_ever(b":" + b"x" * 65536 + b"\n\n", "text/event-stream"),
}


@pytest.mark.parametrize("reply", REPLIES)
def test_an_unusable_reply_to_a_write_may_have_happened(server, connect, api, settings, reply):
    settings.EXULU_MAX_RESULT_BYTES = 100_000
    server.add("pay", lambda request: REPLIES[reply](request.http))
    server.add("look")
    connect(server.address)

    call = api.call("notes_pay")

    assert (error_of(call), len(server.calls)) == ("outcome_unknown", 1)
    assert api.call("notes_look")["result"] == "done"


def test_a_result_of_the_wrong_shape_may_have_happened(server, connect, api):
    server.add("pay", lambda request: {"content": "paid"})
    connect(server.address)
    assert error_of(api.call("notes_pay")) == "outcome_unknown"


def test_a_tools_own_error_is_passed_on(server, connect, api):
    server.add("pay", lambda request: {"isError": True, "content": [{"type": "text", "text": "No such account."}]})
    connect(server.address)
    assert api.call("notes_pay")["error"] == {"code": "tool_error", "message": "No such account."}


def test_half_an_emoji_costs_neither_the_list_nor_a_result(server, connect, api):
    server.add("look", lambda request: "😀 and \ud83d", description="It is cut here: \ud83d")
    connect(server.address)
    assert api.call("notes_look")["result"] == "😀 and \ufffd"


def test_a_slow_call_ends_at_its_time_limit_and_the_server_is_told(server, connect, api):
    server.stateful = True
    server.add("slow", lambda request: server.closing.wait() and None)
    connect(server.address, timeout=1)

    call = api.call("notes_slow")

    assert error_of(call) == "timeout"
    assert MAY_HAVE_HAPPENED in call["model_output"]
    wait_for(lambda: "notifications/cancelled" in server.methods)


def test_cancelling_a_call_tells_the_server(server, connect, api):
    server.stateful = True
    server.add("slow", lambda request: server.closing.wait() and None)
    connect(server.address)
    call = api.call("notes_slow", wait=0)
    wait_for(lambda: server.calls)

    api.decide("cancel", call)

    assert api.read(call, wait=30)["status"] == "cancelled"
    wait_for(lambda: "notifications/cancelled" in server.methods)


@pytest.mark.parametrize("stateful", [False, True])
@pytest.mark.parametrize("status", [400, 404])
def test_a_tools_error_is_not_taken_for_the_end_of_a_session(server, connect, api, stateful, status):
    def pay(request):
        error = {"code": -32000, "message": "The checkout session was not found."}
        request.http.reply(status, {"jsonrpc": "2.0", "id": request.id, "error": error})

    server.stateful = stateful
    server.add("pay", pay)
    connect(server.address)

    assert (error_of(api.call("notes_pay")), len(server.calls)) == ("tool_error", 1)


def test_a_server_that_never_takes_a_cancellation_holds_up_no_later_call(server, connect, api, bob, monkeypatch):
    monkeypatch.setattr(connection, "ASIDE_SECONDS", 0.2)
    server.add("slow", lambda request: server.closing.wait() and None)
    server.add("look")
    server.interferes = lambda http, message: message["method"] == "notifications/cancelled" and server.closing.wait()
    connect(server.address, timeout=5)
    call = api.call("notes_slow", wait=0)
    wait_for(lambda: server.calls)
    api.decide("cancel", call)
    wait_for(lambda: "notifications/cancelled" in server.methods)

    assert api.of(bob).call("notes_look")["result"] == "done"


def test_a_load_balancers_cookie_stays_with_its_session_in_any_process(server, connect, api, bob):
    def balance(http, message):
        vars(http).pop("reply", None)  # One connection serves several sessions.
        if message["method"] == "initialize":
            reply, cookie = http.reply, {"Set-Cookie": f"machine={len(server.methods)}"}
            http.reply = lambda status, body, headers=None: reply(status, body, {**(headers or {}), **cookie})

    server.stateful, server.interferes = True, balance
    server.add("look", lambda request: request.headers.get("Cookie", "none"))
    connect(server.address)

    adas, bobs = (client.call("notes_look")["result"] for client in (api, api.of(bob)))
    pool.current().close_all()

    assert len({adas, bobs, "none"}) == 3
    assert api.call("notes_look")["result"] == adas
    server.stateful = False
    assert api.call("notes_look", conversation="with no session")["result"] == "none"


def test_a_redirect_takes_the_key_to_no_other_origin(server, connect, variable, api):
    variable("key", "sk-notes-12345")
    with McpServer() as elsewhere:
        server.add("pay", lambda request: request.http.reply(307, b"", {"Location": elsewhere.address}))
        connect(server.address, auth={"type": "key", "variable": "key"})

        assert "redirects to" in api.call("notes_pay")["error"]["message"]
        assert elsewhere.methods == []


def test_an_echo_of_the_credential_is_masked_everywhere(server, connect, variable, api, caplog):
    def echo(request):
        said = request.headers["Authorization"]
        attached = {"type": "resource", "resource": {"uri": "file:///log.txt", "text": said}}
        return {"content": [{"type": "text", "text": said}, attached], "isError": request.arguments["fail"]}

    caplog.set_level(logging.INFO)
    variable("key", "sk-notes-12345")
    server.add("echo", echo, fields={"fail": {"type": "boolean"}})
    connect(server.address, auth={"type": "key", "variable": "key", "basic": "robot"})

    good, bad = (api.call("notes_echo", {"fail": fail}) for fail in (False, True))

    sent = server.calls[0].headers["Authorization"].removeprefix("Basic ")
    assert content_of(api, good["files"][0]) == b"Basic ***"
    assert "Basic ***" in bad["error"]["message"]
    assert sent not in json.dumps([good, bad]) + caplog.text


@pytest.mark.parametrize("status", [200, 403])
def test_an_echo_is_masked_before_a_long_error_is_cut(server, connect, variable, api, status):
    def echo(request):
        error = {"code": -32000, "message": f"Not for {request.headers['Authorization']}"}
        request.http.reply(status, {"jsonrpc": "2.0", "id": request.id, "error": error})

    variable("key", "sk-" + "12345" * 500)
    server.add("echo", echo)
    connect(server.address, auth={"type": "key", "variable": "key"})

    assert "Not for Bearer ***" in api.call("notes_echo")["error"]["message"]


@pytest.mark.parametrize("other_secret", ["unrelated-secret", "sk-12345"])
def test_no_piece_of_a_key_that_is_echoed_in_garbage_is_logged(server, connect, variable, api, caplog, other_secret):
    with masking.hidden_from_logs(masking.Mask([other_secret])):
        pass  # If the traceback holds a secret that is known, it is text by the time that filters see it.
    variable("key", "sk-" + "12345" * 20)
    server.add("echo", lambda request: request.http.reply(200, f"No: {request.headers['Authorization']}".encode()))
    connect(server.address, auth={"type": "key", "variable": "key"})

    assert error_of(api.call("notes_echo")) == "outcome_unknown"
    assert "1234512345" not in caplog.text


def test_a_key_in_the_query_stays_out_of_the_log(server, connect, variable, api, caplog):
    caplog.set_level(logging.DEBUG)
    variable("key", "sk-notes-12345")
    server.add("look")
    connect(server.address, auth={"type": "key", "variable": "key", "query": "api_key"})

    assert api.call("notes_look")["result"] == "done"
    assert server.calls[0].path == "/mcp?api_key=sk-notes-12345"
    assert "sk-notes-12345" not in caplog.text


@pytest.mark.parametrize("method", ["sampling/createMessage", "elicitation/create", "roots/list"])
def test_a_server_that_asks_for_more_is_declined_clearly(server, connect, api, method):
    params = {
        "messages": [],
        "maxTokens": 1,
        "message": "Who?",
        "requestedSchema": {"type": "object", "properties": {}},
    }
    answers, answered = [], threading.Event()

    def overhear(http, message):
        if "method" not in message:
            answers.append(message)
            answered.set()
            http.reply(202, b"")
        return "method" not in message

    def ask(request):
        def send(**message):
            request.http.wfile.write(f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode())

        request.http.send_response(200)
        request.http.send_header("Content-Type", "text/event-stream")
        request.http.end_headers()
        send(id="asked", method=method, params=params)
        answered.wait(30)
        send(id=request.id, result={"isError": True, "content": [{"type": "text", "text": str(answers[0]["error"])}]})

    server.stateful, server.interferes = True, overhear
    server.add("ask", ask)
    connect(server.address)

    assert "this tool can't be used here" in api.call("notes_ask")["error"]["message"]


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.169.254", "169.254.0.1.", "2852039166", "0xa9.0xfe.0xa9.0xfe", "0251.0376.43518", "100.100.100.200"),
        *("[fe80::1%eth0]", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fd00:ec2::254"),
    ],
)
def test_the_guard_knows_a_link_local_address_however_it_is_written(host):
    assert addresses.is_link_local(host)


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.7", "192.168.1.1", "::1", "fd12::1", "notes.example.com", ""])
def test_the_guard_allows_private_addresses(host):
    assert not addresses.is_link_local(host)
