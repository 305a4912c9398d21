"""What `result` removes from an imported tool is nowhere, whichever part of the reply held it."""

import json

import pytest
import yaml

from tests.support.http_api import HttpApi
from tests.support.mcp_server import McpServer
from tests.tools_app.openapi.conftest import one
from tests.tools_app.shaping.conftest import ALL, CARD, EMAIL, SSN
from tests.tools_app.sources.conftest import no_links_left  # noqa: F401 (a fixture)
from tools_app.models import AgentTool, Call
from tools_app.setup import manifest

RECORD = {"name": "Grace", "ssn": SSN, "card": int(CARD)}
SAFE = '{"name":"Grace","card":"[redacted-card]"}'
BOTH = {"hide": ["ssn"], "redact": ALL}


def connect(source, folder=None):
    tools = {"shop_*": {"enabled": True, "approval": "never"}}
    manifest.apply(
        yaml.safe_dump({"sources": {"shop": source}, "agents": {"support": {"tools": tools}}}), folder=folder
    )


@pytest.fixture
def http_api(api, support, tmp_path):
    def answers(status, body, headers=None, **result):
        service.answer = lambda http: http.reply(status, body, headers)
        AgentTool.objects.update(result=result)
        return api.call("shop_it")

    with HttpApi() as service:
        (tmp_path / "api").write_text(json.dumps(one("get")))
        connect({"document": "api", "url": service.url}, tmp_path)
        yield answers


@pytest.fixture
def mcp_server(api, support):
    given = []

    def answers(reply, **result):
        given.append(reply)
        AgentTool.objects.update(result=result)
        return api.call("shop_it")

    with McpServer() as server:
        server.add("it", lambda request: given[-1])
        connect({"url": server.address})
        yield answers


def text(said):
    return {"type": "text", "text": said if isinstance(said, str) else json.dumps(said)}


def test_the_headers_and_the_short_fields_are_shaped_too(http_api, kept):
    headers = {"Location": f"/users/{EMAIL.replace('@', '%40')}", "Link": f"</next?ssn={SSN}>", "X-Total": "3"}

    call = http_api(200, {"rows": "x" * 20_000, **RECORD}, headers, max_chars=1000, **BOTH)

    assert call["source_reply"]["headers"] == {"location": "/users/[redacted-email]", "x-total": "3"}
    assert Call.objects.get().short_fields == json.loads(SAFE)
    assert (SAFE in call["model_output"], len(call["model_output"]) < 1250) == (True, True)
    assert not any(each in kept() for each in (SSN, CARD, "grace"))


def test_an_errors_body_loses_hidden_fields_and_under_select_all_but_its_explanation(http_api, kept):
    body = {"error": {"message": "It exists.", "record": RECORD}, "padding": "x" * 3000}

    hidden, selected = http_api(409, body, **BOTH), http_api(409, body, select="name")
    page = http_api(500, f"<td>{SSN}</td>".encode(), {"Content-Type": "text/html"}, **BOTH)

    assert f'"record":{SAFE}' in hidden["error"]["message"]
    assert (
        selected["error"]["message"] == 'The source shop answered HTTP 409 Conflict. {"error":{"message":"It exists."}}'
    )
    assert "HTTP 500 Internal Server Error. What it said is withheld" in page["error"]["message"]
    assert not any(each in kept() for each in (SSN, CARD))


def test_no_cut_leaves_most_of_a_card_number(http_api, kept):
    http_api(400, f"{'x' * 1984} {CARD}".encode(), {"Content-Type": "text/plain"}, redact=ALL)

    assert CARD[:8] not in kept()


def test_an_mcp_servers_text_structured_content_resources_and_errors_are_all_shaped(mcp_server, kept):
    resource = {"type": "resource", "resource": {"uri": "file:///a.json", "text": json.dumps(RECORD)}}
    cases = [
        ({"content": [text(RECORD)], "structuredContent": RECORD}, SAFE),
        ({"content": [text(f"Her number is {SSN}")], "structuredContent": RECORD}, SAFE),
        ({"content": [text(RECORD)], "structuredContent": {"result": [RECORD]}}, f"[{SAFE}]"),
        ({"content": [text(RECORD), text(RECORD)]}, f"[{SAFE},{SAFE}]"),
        ({"content": [resource]}, SAFE),
    ]

    assert [mcp_server(reply, **BOTH)["result"] for reply, _ in cases] == [wanted for _, wanted in cases]
    failed = mcp_server({"content": [text("No.")], "structuredContent": RECORD, "isError": True}, **BOTH)
    assert failed["error"]["message"] == f"No.\n{SAFE}"
    assert mcp_server({"content": [text(SSN)]}, **BOTH)["error"]["code"] == "result_withheld"
    assert not any(each in kept() for each in (SSN, CARD))
