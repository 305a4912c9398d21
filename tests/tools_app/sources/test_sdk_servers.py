"""Servers that are written with the official SDK, in each protocol, with and without sessions."""

import contextlib
import socket
import threading

import pytest
import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel
from starlette.responses import Response

from tests.support.waiting import wait_for
from tests.tools_app.sources.conftest import error_of
from tools_app.sources.mcp import pool


class Name(BaseModel):
    name: str


class Bank:
    """While its `protocol` is 2025, it turns the newer one away as a server of that year does."""

    def __init__(self, protocol, **options):
        self.protocol, self.payments = protocol, []
        server = MCPServer("bank", log_level="CRITICAL")

        @server.tool()
        async def pay(ctx: Context, then_fail_with: int = 0) -> str:
            self.payments.append(ctx.protocol_version)
            if then_fail_with:
                raise MCPError(then_fail_with, "The checkout session was not found.")
            await ctx.report_progress(1, 2)
            return "paid"

        @server.tool()
        async def ask(ctx: Context) -> str | types.InputRequiredResult:
            if self.protocol == 2025:
                return str(await ctx.elicit("Who?", Name))
            form = types.ElicitRequestFormParams(message="Who?", requested_schema=Name.model_json_schema())
            return types.InputRequiredResult(input_requests={"who": types.ElicitRequest(params=form)})

        @server.tool()
        async def put_off() -> str | types.InputRequiredResult:
            return types.InputRequiredResult(request_state="half done")

        self._app = server.streamable_http_app(**options)

    async def __call__(self, scope, receive, send):
        is_too_new = self.protocol == 2025 and (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", ())
        await (Response("Unsupported protocol version", 400) if is_too_new else self._app)(scope, receive, send)


@pytest.fixture
def start(connect):
    with contextlib.ExitStack() as stack:

        def start(protocol, **options):
            bank, port = Bank(protocol, **options), stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(bank, log_config=None, timeout_graceful_shutdown=1))
            (thread := threading.Thread(target=server.run, args=[[port]], daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            stack.callback(pool.current().close_all)
            wait_for(lambda: server.started)
            connect(f"http://127.0.0.1:{port.getsockname()[1]}/mcp", name="bank")
            return bank

        yield start


@pytest.mark.parametrize(
    ("protocol", "options"),
    [(2026, {}), (2026, {"json_response": True}), (2025, {}), (2025, {"stateless_http": True})],
    ids=str,
)
def test_a_write_runs_once_whatever_error_it_then_raises(start, api, protocol, options):
    bank = start(protocol, **options)
    assert api.call("bank_pay")["result"] == "paid"
    assert bank.payments[0].startswith(str(protocol))

    for code in (types.INVALID_REQUEST, types.METHOD_NOT_FOUND, types.INVALID_PARAMS, types.INTERNAL_ERROR):
        bank.payments.clear()
        call = api.call("bank_pay", {"then_fail_with": code})
        assert len(bank.payments) == 1
        assert call["error"] == {"code": "tool_error", "message": "The checkout session was not found."}


@pytest.mark.parametrize("protocol", [2025, 2026])
def test_a_form_is_declined_clearly(start, api, protocol):
    start(protocol)
    assert "for a form during the call" in api.call("bank_ask")["error"]["message"]


def test_a_call_that_the_server_puts_off_is_not_sent_again(start, api):
    start(2026)
    call = api.call("bank_put_off")
    assert error_of(call) == "outcome_unknown"
    assert "to be sent again" in call["error"]["message"]


def test_a_server_that_changes_its_protocol_needs_nobodys_help(start, api):
    bank = start(2026)
    api.call("bank_pay")
    bank.protocol = 2025

    assert api.call("bank_pay")["result"] == "paid"
    assert [each[:4] for each in bank.payments] == ["2026", "2025"]
