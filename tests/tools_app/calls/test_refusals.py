import pytest
from django.test import Client
from django.utils import timezone
from oauth2_provider.models import AccessToken

from tests.support.api import Api
from tools_app.models import Agent, RefusedCall
from tools_app.people import application_users


def test_the_log_has_the_true_reason_and_no_inputs(api, offer):
    def add(a: int): ...

    offer(add)
    offer(add, id="off", row={"enabled": False})

    for tool in "off", "%00", "add":
        api.execute(tool, {"a": "private"})

    off, unknown, invalid = RefusedCall.objects.order_by("pk")
    assert (off.username, off.code, off.reason) == ("ada", "not_found", "The tool is switched off on this agent.")
    assert (unknown.tool_id, invalid.code) == ("\ufffd", "invalid_inputs")
    assert "private" not in invalid.reason


def test_the_log_is_bounded(api, support, monkeypatch):
    monkeypatch.setattr("tools_app.calls.refusals.KEPT", 3)
    monkeypatch.setattr("tools_app.calls.refusals.TRIM_EVERY", 2)

    for _ in range(10):
        api.execute("nothing")

    assert 3 <= RefusedCall.objects.count() <= 4


EXECUTE = "/api/v1/agents/support/tools/add/execute"
OVER_MCP = '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add"}}'


@pytest.mark.parametrize(
    ("path", "body", "scope", "headers", "logged"),
    [
        (EXECUTE, "{}", "tools:read", {}, ("rest", "add", "insufficient_scope")),
        (EXECUTE, "{}", "tools:call", {"Exulu-User": "7"}, ("rest", "add", "insufficient_scope")),
        (EXECUTE, '{"private', "tools:call", {}, ("rest", "add", "malformed")),
        (EXECUTE, '{"wait": "private"}', "tools:call", {}, ("rest", "add", "malformed")),
        ("/api/v1/agents/gone/chat", '{"id": "c"}', "tools:call", {}, ("chat", "", "malformed")),
        ("/mcp/support", OVER_MCP, "tools:read", {}, ("mcp", "add", "insufficient_scope")),
        ("/mcp/gone", "{}", "tools:read", {}, ("mcp", "", "not_found")),
    ],
)
def test_what_a_door_refuses_is_logged_once(ada, support, settings, path, body, scope, headers, logged):
    settings.EXULU_MCP = True

    Client(headers=Api.of(ada, [scope]).headers | headers).post(path, body, "application/json")

    assert RefusedCall.objects.values_list("username", "origin", "tool_id", "code").get() == ("ada", *logged)
    assert "private" not in RefusedCall.objects.get().reason


def test_a_stranger_writes_nothing_to_the_log(support):
    assert Api("unknown").execute("add").status_code == 401
    assert not RefusedCall.objects.exists()


def reasons():
    return list(RefusedCall.objects.order_by("pk").values_list("username", "code", "reason"))


def test_a_flood_pushes_out_only_its_own_users_refusals(api, bob, monkeypatch):
    for name, value in {"KEPT": 5, "SHARE": 2, "TRIM_EVERY": 1}.items():
        monkeypatch.setattr(f"tools_app.calls.refusals.{name}", value)

    api.of(bob).execute("early")
    for number in range(8):
        api.execute(f"flood{number}")

    kept = RefusedCall.objects.order_by("pk").values_list("tool_id", flat=True)
    assert list(kept) == ["early", "flood4", "flood5", "flood6", "flood7"]


def test_an_expired_token_and_a_deactivated_user_are_logged_with_the_reason(api, bob):
    bobs = api.of(bob)
    AccessToken.objects.filter(user__username="ada").update(expires=timezone.now())
    type(bob).objects.filter(pk=bob.pk).update(is_active=False)

    replies = [each.execute("pay") for each in (api, bobs, Api("unknown"))]

    assert [reply.status_code for reply in replies] == [401] * 3
    assert replies[0].json() == replies[2].json()
    assert reasons() == [
        ("ada", "unauthenticated", "The token has expired."),
        ("bob", "unauthenticated", "The user is deactivated."),
    ]


def test_a_deactivated_delegated_user_is_logged_as_themselves(transactional_db, shop):
    customer = application_users.user_of(shop, "customer-7")
    type(customer).objects.filter(pk=customer.pk).update(is_active=False)

    Api.of_application(shop, "customer-7").execute("pay")

    assert reasons() == [(customer.username, "unauthenticated", "The user is deactivated.")]


def test_a_listing_or_chat_without_access_logs_the_true_reason_and_says_whom_to_ask(api):
    Agent.objects.create(id="closed")
    hello = {"id": "m", "role": "user", "parts": [{"type": "text", "text": "Hello"}]}

    replies = [
        api.get("/agents/closed/tools"),
        api.post("/agents/closed/chat", id="c", messages=[hello]),
        api.get("/agents/absent/tools"),
    ]
    replies.append(api.execute("pay", agent="closed"))

    assert all("ask an administrator" in reply.json()["detail"] for reply in replies)
    assert [reason.partition(" (")[0] for _, _, reason in reasons()[:3]] == [
        "The user has no access to the agent.",
        "The user has no access to the agent.",
        "There is no agent 'absent'.",
    ]
