"""Whatever can be read of an MCP server's answer comes through."""

import json

import pytest

from tests.tools_app.sources.conftest import error_of
from tools_app.files import storage
from tools_app.models import SourceTool
from tools_app.sources.mcp import events


def text(said):
    return {"type": "text", "text": said}


@pytest.fixture
def answer(server, connect, api):
    """Gives the call of a tool that answers with this result, or by this function."""
    given = []
    server.add("look", lambda request: given[-1](request) if callable(given[-1]) else given[-1])
    connect(server.address)

    def answer(result):
        given.append(result)
        return api.call("notes_look")

    return answer


def test_structured_content_comes_through_unless_the_text_says_the_same(answer):
    cases = [
        ([], {"overdue": []}, '{"overdue":[]}'),
        ([], [], "[]"),
        ([], 0, "0"),
        (None, {"result": ""}, '{"result":""}'),
        ([text("3")], {"overdue": 3}, '3\n{"overdue":3}'),
        ([text("3")], {"result": 3}, "3"),
        ([text('{"a": 1}')], {"a": 1}, '{"a": 1}'),
    ]
    for content, data, wanted in cases:
        assert answer({"content": content, "structuredContent": data})["result"] == wanted


def test_an_error_comes_with_its_data(answer):
    def fail(request):
        error = {"code": -32602, "message": "Bad field.", "data": {"allowed": ["due"]}}
        request.http.reply(200, {"jsonrpc": "2.0", "id": request.id, "error": error})

    assert answer(fail)["error"] == {"code": "tool_error", "message": 'Bad field. {"allowed":["due"]}'}
    failed = answer({"isError": True, "content": [text("Declined.")], "structuredContent": {"retry": False}})
    assert failed["error"] == {"code": "tool_error", "message": 'Declined.\n{"retry":false}'}


def test_a_part_that_cannot_be_read_costs_no_other(answer):
    for part in (
        {"type": "video"},
        {"type": "text"},
        {"type": "image", "data": "é"},
        {"type": "resource"},
        "loose",
        None,
    ):
        call = answer({"content": [part, {**text("[1]"), "annotations": {"priority": "high"}}]})

        assert (call["status"], call["result"]) == ("succeeded", "[1]")
        assert "Left out of the reply" in call["model_output"]


def test_without_a_file_storage_the_text_still_comes(answer, settings, monkeypatch):
    settings.EXULU_FILES_URL = ""
    monkeypatch.setattr(storage, "fallback_url", "")
    embedded = {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "Hello"}}

    call = answer({"content": [embedded, {"type": "image", "mimeType": "image/png", "data": "AAAA"}]})

    assert (call["result"], call["files"]) == ("Hello", [])
    assert "the file image.png, because files have no storage" in call["model_output"]


@pytest.mark.parametrize("status", [429, 503])
def test_the_model_is_told_when_to_try_again(answer, server, api, status):
    headers = {"Retry-After": "17", "Set-Cookie": "secret=1", "Content-Type": "text/plain"}
    server.stateful = True
    told = answer(lambda request: request.http.reply(status, b"Slow down.", headers))["model_output"]
    assert all(each in told for each in (f"HTTP {status}", "retry-after: 17", "Slow down."))
    assert "secret" not in told

    server.interferes = lambda http, message: http.reply(status, b"", headers) or True
    assert "retry-after: 17" in api.call("notes_look", conversation="not yet begun")["model_output"]


@pytest.mark.parametrize(
    ("second_page", "wanted"),
    [
        ({"result": {"tools": [{"name": "b"}]}}, ["a", "b"]),
        ({"result": {"tools": [{"name": "a"}], "nextCursor": ""}}, ["a"]),
        ({"error": {"code": -32602, "message": "Bad cursor."}}, ["a"]),
    ],
)
def test_an_empty_cursor_is_followed(server, connect, second_page, wanted):
    def page(http, message):
        if message["method"] != "tools/list":
            return False
        reply = {"result": {"tools": [{"name": "a"}], "nextCursor": ""}}
        if message["params"].get("cursor") == "":
            reply = second_page
        http.reply(200, {"jsonrpc": "2.0", "id": message["id"], **reply})
        return True

    server.interferes = page
    connect(server.address)

    assert sorted(SourceTool.objects.values_list("name", flat=True)) == wanted


def begin_stream(http, *lines):
    http.send_response(200)
    http.send_header("Content-Type", "text/event-stream")
    http.end_headers()
    http.wfile.write("".join(f"{line}\n" for line in lines).encode())


def test_a_stream_that_stays_open_after_its_reply_holds_up_nothing(answer, server):
    def linger(request):
        reply = {"jsonrpc": "2.0", "id": request.id, "result": {"content": [text("paid")]}}
        begin_stream(request.http, f"data: {json.dumps(reply)}", "")
        server.closing.wait()

    assert answer(linger)["result"] == "paid"


def test_a_stream_that_cannot_be_resumed_may_have_happened(answer, server):
    call = answer(lambda request: begin_stream(request.http, "id: 1", "retry: 1", "data:", ""))
    assert (error_of(call), len(server.calls)) == ("outcome_unknown", 1)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_events_are_read_alike_wherever_the_stream_is_cut(end):
    lines = [
        b"\xef\xbb\xbfid: 7",
        b": hello",
        b"data: [1,",
        b'data:"\xc3\xa9"]',
        b"",
        b"",
        b"event: x",
        b"data: 2",
        b"",
    ]
    sent = b"".join(line + end for line in lines) + b"data: unfinished"
    for size in range(1, len(sent) + 1):
        chunks = (sent[start : start + size] for start in range(0, len(sent), size))
        found = [(each.fields, json.loads(each.data.open().read())) for each in events.read(chunks, 100)]
        assert found == [({"id": "7"}, [1, "é"]), ({"event": "x"}, 2)]
