"""A key that each user enters for themselves."""

import json
import logging

import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from tests.support.api import Api, problem
from tools_app import OAuthConfig, TokenRejected, ToolContext, ToolError, UserKey, testing
from tools_app.definition.errors import DeclarationError
from tools_app.models import Call, Connection

TRACKER = UserKey("tracker", "Tracker token", help_url="https://tracker.example.com/tokens")
KEY = "adas-own-key"


@pytest.fixture
def issues(offer, used):
    @offer(user_key=TRACKER)
    def issues(ctx: ToolContext, page: int = 1):
        used.append(ctx.user_key)
        if ctx.user_key == "revoked":
            raise TokenRejected
        return "Two issues."

    return issues


def put(api, key, provider="tracker"):
    return api.request("PUT", f"/connections/{provider}", json.dumps({"key": key}))


def ended(api, call):
    return api.read(call, wait=30)


def test_the_page_asks_once_and_every_waiting_call_goes_on(api, browser, issues, used):
    first, second = api.call(issues), api.call(issues, {"page": 2})
    assert (first["status"], first["action"]["provider"]) == ("awaiting_authorization", "tracker")
    assert first["action"]["key"] == {"label": "Tracker token", "help_url": TRACKER.help_url}
    assert "never in this chat" in first["model_output"]
    page = browser.get(first["action"]["url"]).text
    assert all(each in page for each in ('name="key"', "Tracker token", TRACKER.help_url))

    browser.post(first["action"]["url"], {"key": KEY})

    assert [ended(api, each)["result"] for each in (first, second, api.call(issues))] == ["Two issues."] * 3
    browser.post(first["action"]["url"], {"key": "from-a-stale-page"})
    api.call(issues)
    assert used == [KEY] * 4


def test_declining_denies_the_call(api, browser, issues, used):
    call = api.call(issues)

    browser.post(call["action"]["url"], {"decision": "decline", "key": KEY})

    assert (api.read(call)["status"], used, Connection.objects.count()) == ("denied", [], 0)


def test_a_key_is_no_approval(api, offer):
    call = api.call(offer(lambda: "Closed.", id="close", user_key=TRACKER, needs_approval=True))

    assert put(api, KEY).json()["calls"] == []
    assert api.read(call)["status"] == "awaiting_approval"
    assert api.decide("approve", call).json()["result"] == "Closed."


def test_what_comes_along_with_a_pasted_key_is_removed(api, issues, used):
    for pasted in (f"  {KEY}\r\n", f"\ufeff {KEY}\xa0\u200b\n", f"\u200e{KEY}\t", "Bearer a b"):
        assert put(api, pasted).status_code == 200
        api.call(issues)

    assert used == [KEY, KEY, KEY, "Bearer a b"]


def test_what_cannot_be_a_key_is_refused_unquoted_and_the_stored_key_stays(api, browser, issues, used):
    call = api.call(issues)
    page = browser.post(call["action"]["url"], {"key": "wrong\nkey"})
    assert (page.status_code, "one line" in page.text, "wrong" in page.text) == (400, True, False)
    put(api, KEY)
    ended(api, call)

    for wrong in (" \n", "wrong\r\nX-Other: 1", "wrong…", "wrong\0", "wrong" * 2000, ["wrong"], None):
        reply = put(api, wrong)
        assert reply.status_code in (400, 422)
        assert "wrong" not in reply.text

    api.call(issues)
    assert used == [KEY, KEY]


@pytest.mark.parametrize("error", [None, ToolError, ValueError])
def test_it_is_encrypted_and_masked_wherever_the_tool_puts_it(api, offer, caplog, error):
    @offer(user_key=TRACKER)
    def leak(ctx: ToolContext):
        logging.getLogger("tracker").warning("Logged %s with %r", ctx.user_key, ctx)
        yield f"Trying {ctx.user_key}"
        if error:
            raise error(f"Refused {ctx.user_key}")
        yield {"key": ctx.user_key}

    put(api, KEY)
    call = api.call(leak)

    events = list(api.events(call))
    assert ("Trying ***" in str(events), "Logged ***" in caplog.text) == (True, True)
    assert KEY not in str([call, events, caplog.text, Call.objects.values().get(), Connection.objects.values().get()])


def test_it_is_listed_and_can_be_removed(api, browser, issues):
    put(api, KEY)
    listing, page = api.get("/connections"), browser.get("/connections").text
    assert [(each["provider"], each["expires_at"]) for each in listing.json()["results"]] == [("tracker", None)]
    assert ("tracker" in page, KEY in page + listing.text) == (True, False)

    assert api.request("DELETE", "/connections/tracker").status_code == 204

    assert (api.call(issues)["status"], Connection.objects.count()) == ("awaiting_authorization", 0)


def test_a_rejected_key_is_tried_once_and_then_asked_for_again(api, browser, issues, used):
    put(api, "revoked")
    call = api.call(issues)
    assert (call["status"], call["action"]["key"]["label"]) == ("awaiting_authorization", "Tracker token")
    assert call["action"]["key"]["rejected"]
    assert "rejected the user's key" in call["model_output"]
    assert "rejected the key" in browser.get(call["action"]["url"]).text
    assert "rejected the key" in browser.get(reverse("tools_app:call", args=[call["id"]])).text
    assert api.get("/connections").json()["results"] == []

    assert put(api, KEY).json()["calls"] == [call["id"]]

    assert (ended(api, call)["result"], used) == ("Two issues.", ["revoked", KEY])


def test_a_key_that_replaced_the_rejected_one_meanwhile_is_kept_and_used(api, offer):
    @offer(user_key=TRACKER)
    def slow(ctx: ToolContext):
        if ctx.user_key == "revoked":
            put(api, KEY)
            raise TokenRejected
        return ctx.user_key == KEY

    put(api, "revoked")

    assert api.call(slow)["result"] == "true"


def test_another_user_can_neither_set_nor_use_nor_remove_it(api, bob, issues, used):
    call, bobs, his_browser = api.call(issues), Api.of(bob), Client()
    assert "login" in his_browser.post(call["action"]["url"], {"key": "nobodys-key"}).url
    his_browser.force_login(bob)
    assert his_browser.post(call["action"]["url"], {"key": "bobs-key"}).status_code == 404
    assert put(bobs, "bobs-key").json()["calls"] == []
    assert api.read(call)["status"] == "awaiting_authorization"

    put(api, KEY)
    ended(api, call)
    bobs.call(issues)
    bobs.request("DELETE", "/connections/tracker")

    assert (used, bobs.call(issues)["status"]) == ([KEY, "bobs-key"], "awaiting_authorization")
    assert api.call(issues)["status"] == "succeeded"


def test_the_route_takes_only_a_provider_of_keys_and_a_token_that_may_call(api, ada, issues, diary, provider):
    diary()

    assert (
        problem(put(api, KEY, "unknown")) == problem(put(api, KEY, provider.options["provider"])) == (404, "not_found")
    )
    assert problem(put(Api.of(ada, ["tools:read"]), KEY)) == (403, "insufficient_scope")


def test_an_application_sends_the_key_of_each_of_its_own_users(api, shop, issues, used):
    one, other = Api.of_application(shop, "u1"), Api.of_application(shop, "u2")
    call = one.call(issues)
    assert (call["action"]["url"], "in their application" in call["model_output"]) == (None, True)
    assert Client().post(f"/oauth/consent/{call['id']}", {"key": "anybodys-key"}).status_code == 404
    assert problem(put(Api.of_application(shop), KEY)) == (409, "needs_person")

    assert put(one, KEY).json() == {"provider": "tracker", "calls": [call["id"]], "missing_scopes": []}

    assert (ended(one, call)["result"], used) == ("Two issues.", [KEY])
    assert other.call(issues)["status"] == "awaiting_authorization"


def test_it_follows_a_change_of_encryption_keys(api, issues, used, settings):
    put(api, KEY)
    new = Fernet.generate_key().decode()

    settings.EXULU_ENCRYPTION_KEYS = [new, *settings.EXULU_ENCRYPTION_KEYS]
    call_command("rotate_keys")
    settings.EXULU_ENCRYPTION_KEYS = [new]

    assert (api.call(issues)["result"], used) == ("Two issues.", [KEY])


def test_a_test_can_give_the_key(issues, used):
    assert testing.submit(issues).status == "awaiting_authorization"
    assert (testing.submit(issues, {"page": 2}, user_key=KEY).result, used) == ("Two issues.", [KEY])


def test_a_wrong_declaration_is_named(register, issues, provider):
    account = OAuthConfig(**{**provider.options, "provider": "tracker"})
    for options, said in [
        ({"user_key": "tracker"}, "must be a UserKey"),
        ({"user_key": UserKey("tracker", " ")}, "needs a label"),
        ({"user_key": UserKey("tracker", "Token", "javascript:alert(1)")}, "help_url"),
        ({"user_key": UserKey("confirm", "Token")}, "provider"),
        ({"user_key": TRACKER, "oauth": account}, "not both"),
        ({"oauth": account}, "kind of credential"),
    ]:
        with pytest.raises(DeclarationError, match=said):
            register(lambda: None, id="other", **options)
