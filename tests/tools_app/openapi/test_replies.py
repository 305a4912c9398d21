import gzip
import io
import json
from http import HTTPStatus

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from tests.support.http_api import HttpApi
from tests.support.waiting import wait_for
from tests.tools_app.files.conftest import content_of
from tests.tools_app.openapi.conftest import document
from tools_app import ToolContext, catalog
from tools_app.calls.telling import model_output
from tools_app.credentials import user_keys
from tools_app.definition.errors import CallFailed
from tools_app.models import Call, Connection

PNG = b"\x89PNG\r\n\x1a\n\x00\xff"


@pytest.fixture
def answered(connect, service, api, variable):
    """Gives the call whose request was answered so. The document promises a number in every reply."""
    variable("key", "sk-12345")
    promise = {"responses": {"200": {"content": {"application/json": {"schema": {"type": "integer"}}}}}}
    connect(document({"/a": {"get": promise, "post": promise}}), auth={"type": "key", "variable": "key"})

    def answered(*reply, method="get"):
        service.answer = reply[0] if callable(reply[0]) else lambda http: http.reply(*reply)
        return api.call(f"shop_{method}_a")

    return answered


def test_a_reply_is_passed_on_as_it_is(answered):
    assert answered(200, b'{"big": 12345678901234567890.10}')["result"] == '{"big": 12345678901234567890.10}'
    assert answered(200, b"caf\xe9", {"Content-Type": "text/plain; charset=latin-1"})["result"] == "café"
    assert answered(200, gzip.compress(b"[1]"), {"Content-Encoding": "gzip"})["result"] == "[1]"
    assert answered(200, b"[1]")["model_output"] == "[1]"


@pytest.mark.parametrize(("status", "content"), [(201, ""), (202, '{"state": "queued"}'), (303, "See there.")])
def test_the_model_is_told_the_status_and_where_to_go_on(answered, status, content):
    call = answered(status, content.encode(), {"Location": "/jobs/7"}, method="post")

    lead = f"The source answered HTTP {status} {HTTPStatus(status).phrase}, with these headers:\nlocation: /jobs/7"
    assert (call["result"], call["model_output"]) == (content, f"{lead}\n\n{content}".strip())
    assert call["source_reply"] == {"status": status, "headers": {"location": "/jobs/7"}, "cut": False}


def test_headers_that_lead_on_are_kept_and_cookies_and_credentials_are_not(answered):
    useful = ["x-total-count", "x-next-cursor", "x-next-page-token", "x-ms-continuation", "etag", "content-range"]
    others = ["set-cookie", "authorization", "x-next-auth-token", "x-page-session", "x-account-id", "x-ratelimit-used"]
    link = {"Link": "</a?page=2&key=sk-12345>; rel=next"}

    call = answered(200, b"[1]", dict.fromkeys(useful + others, "7") | link)

    kept = dict.fromkeys(useful, "7") | {"link": "</a?page=2&key=***>; rel=next"}
    assert (call["result"], call["source_reply"]["headers"]) == ("[1]", kept)
    assert all(f"{name}: {value}\n" in call["model_output"] for name, value in kept.items())


def test_the_headers_are_on_the_calls_page_until_its_user_is_erased(answered, admin_client):
    page = reverse("admin:tools_app_call_change", args=[answered(201, b"", {"Location": "/people/ada"})["id"]])
    assert "/people/ada" in admin_client.get(page).text

    call_command("erase", "ada", "--no-input", stdout=io.StringIO())

    assert Call.objects.get().source_reply is None


def test_a_step_gives_its_parent_the_headers_and_its_failure_gives_them_to_the_model(answered, service, api, offer):
    @offer(resumable=True)
    def read_on(ctx: ToolContext):
        first = ctx.step("shop_get_a", {})
        return [json.loads(first.result), first.source_reply["headers"]]

    service.answer = lambda http: http.reply(200, b"[1]", {"X-Next-Cursor": "abc"})
    assert api.call("read_on")["result"] == '[[1],{"x-next-cursor":"abc"}]'
    service.answer = lambda http: http.reply(429, b"", {"Retry-After": "60"})
    assert "retry-after: 60" in api.call("read_on")["model_output"]


def test_a_failure_says_when_to_try_again(answered, ada):
    call = answered(429, b"Slow down.", {"Retry-After": "60", "X-RateLimit-Reset": "1800"})

    assert call["model_output"].endswith("with these headers:\nretry-after: 60\nx-ratelimit-reset: 1800")
    with pytest.raises(CallFailed) as failure:
        catalog.find("shop_get_a").execute(agent="support", user=ada)
    assert failure.value.source_reply == call["source_reply"]


def test_text_is_read_in_the_encoding_that_it_declares(answered):
    xml = '<?xml version="1.0" encoding="ISO-8859-1"?><a>café</a>'
    replies = [
        ("application/xml", xml, "latin-1"),
        ("text/plain; charset=gb2312", "朱镕基", "gbk"),
        ("text/plain; charset=undefined", "café", "utf-8"),
        ("application/json; charset=undefined", '"café"', "utf-8"),
    ]
    for declared, text, encoding in replies:
        assert answered(200, text.encode(encoding), {"Content-Type": declared}, method="post")["result"] == text


def test_a_file_has_the_name_with_the_star(answered):
    exact, plain = "filename*=UTF-8''%E5%8F%91%E7%A5%A8.pdf", 'filename="__.pdf"'
    given = [f"{plain}; {exact}", f"{exact}; {plain}", "filename*=undefined''b.pdf"]
    headers = [{"Content-Type": "image/png", "Content-Disposition": f"attachment; {each}"} for each in given]

    files = [answered(200, PNG, each)["files"][0] for each in headers]

    assert [each["name"] for each in files] == ["发票.pdf", "发票.pdf", "a"]


def test_a_header_that_the_document_describes_is_kept_unless_it_is_a_credential(connect, service, api):
    sent = {"X-Scroll": "7", "X-Auth-Token": "8", "Access-Control-Allow-Origin": "*"}
    connect(document({"/a": {"get": {"responses": {"200": {"headers": {name: {} for name in sent}}}}}}))
    service.answer = lambda http: http.reply(200, b"[1]", sent)
    assert api.call("shop_get_a")["source_reply"]["headers"] == {"x-scroll": "7"}


def test_a_binary_reply_is_a_file(answered, api):
    [picture] = answered(200, PNG, {"Content-Type": "image/png"})["files"]
    named = {"Content-Type": "text/csv", "Content-Disposition": "attachment; filename*=UTF-8''..%2Fs%C3%BC.csv"}
    [table] = answered(200, b"key,sk-12345", named)["files"]

    assert (picture["media_type"], content_of(api, picture)) == ("image/png", PNG)
    assert (table["name"], content_of(api, table)) == ("sü.csv", b"key,***")


@pytest.mark.parametrize("status", [401, 404, 422, 503])
def test_an_error_has_the_status_and_the_start_of_the_body(answered, status):
    error = answered(status, b"No such thing." + b"x" * 1982 + b"sk-12345" + b"x" * 10**6, method="post")["error"]

    assert error["code"] == "tool_error"
    assert f"HTTP {status}" in error["message"]
    assert error["message"].endswith("No such thing." + "x" * 1982 + "***x")
    assert ("may have happened" in error["message"]) == (status == 503)


def test_of_an_error_page_the_model_gets_the_words(answered):
    page = b"<!doctype html><style>" + b"p{margin:0}" * 500 + b"</style><h1>Bad\n gateway</h1><p>sk&#45;12345 is 1 < 2"

    error = answered(502, page, {"Content-Type": "text/html; charset=utf-8"})["error"]

    assert error["message"].endswith("Bad gateway *** is 1 < 2")


def test_a_long_reply_stays_json_and_the_model_keeps_its_way_to_the_next_page(answered, api, ada):
    page = json.dumps({"data": ["x" * 50] * 4000, "next_cursor": "abc"})

    call = answered(200, page.encode(), {"Link": '<https://shop.example/a?page=2>; rel="next"'})

    assert (call["result"], call["truncated"]) == (page[:100_000], True)
    assert api.get(f"/calls/{call['id']}/result").json()["result"] == page
    assert catalog.find("shop_get_a").execute(agent="support", user=ada).result == page
    assert "https://shop.example/a?page=2" in call["model_output"][:200]
    assert '{"next_cursor":"abc"}' in call["model_output"][:200]
    assert call["model_output"].endswith("too long to show.]")


def test_the_short_fields_are_repeated_only_for_a_model_that_is_not_shown_everything(answered):
    page = json.dumps({"data": ["x" * 50] * 1000, "next_cursor": "abc"})

    call = answered(200, page.encode())

    assert call["model_output"] == page
    assert '{"next_cursor":"abc"}' in model_output.of(Call.objects.get(), limit=20_000)


def test_a_reply_without_end_is_cut_or_refused(answered, settings):
    settings.EXULU_MAX_RESULT_BYTES = settings.EXULU_MAX_FILE_BYTES = 200_000

    told = answered(lambda http: http.go_on_for_ever(b"x" * 9999, "text/plain"))["model_output"]
    assert told.startswith("The reply was too long, and only its start was read.\n\nxx")
    endless = answered(lambda http: http.go_on_for_ever(b"[1," * 9999, "application/json"))
    assert (endless["error"]["code"], endless["result"]) == ("result_too_large", None)
    assert answered(lambda http: http.go_on_for_ever(PNG * 999, "image/png"))["status"] == "failed"


def test_a_write_is_sent_once_whatever_becomes_of_it(answered, service):
    def hang_up(http):
        http.close_connection = True

    def break_off(http):
        http.reply(200, b"[1,", {"Content-Length": 100})
        hang_up(http)

    codes = [answered(each, method="post")["error"]["code"] for each in (hang_up, break_off)]
    moved = answered(307, b"", {"Location": "/v1/b"}, method="post")["error"]

    assert (codes, moved["code"], len(service.received)) == (["outcome_unknown"] * 2, "tool_error", 3)


def test_a_write_that_is_answered_with_found_may_have_happened(answered):
    assert "may have happened" in answered(302, b"", {"Location": "/v1/b"}, method="post")["error"]["message"]


def test_a_read_follows_a_redirect_only_within_the_origin(answered, service):
    def moved(http):
        http.reply(*((302, b"", {"Location": "/v1/b"}) if http.path == "/v1/a" else (200, b"[1]")))

    assert answered(moved)["result"] == "[1]"
    assert "more than 5 times" in answered(302, b"", {"Location": "/v1/a"})["error"]["message"]
    with HttpApi() as elsewhere:
        assert "can allow that origin" in answered(302, b"", {"Location": elsewhere.url})["error"]["message"]
        assert elsewhere.received == []


@pytest.mark.parametrize("sending", [{}, {"header": "X-Key"}, {"query": "api_key"}, {"basic": "robot"}], ids=str)
def test_the_credential_follows_no_redirect_to_another_origin(connect, variable, service, api, sending):
    variable("key", "sk-12345")
    second_key = {"name": "X-Tenant-Key", "in": "header"}
    content = document({"/a": {"get": {"parameters": [second_key]}}})
    with HttpApi() as files:

        def to_the_files(http):  # It repeats the query, as many do.
            path, _, query = http.path.partition("?")
            http.reply(302, b"", {"Location": f"{files.url}{path}?signature=a,b&{query}".rstrip("&")})

        service.answer, files.answer = to_the_files, lambda http: http.reply(200, content)
        auth = {"type": "key", "variable": "key", **sending}
        connect(document=f"{service.url}/openapi.json", auth=auth, allowed_origins=[files.url])

        assert api.call("shop_get_a", {"X-Tenant-Key": "tk-1"})["status"] == "succeeded"

        assert [each.path for each in files.received] == ["/openapi.json?signature=a,b", "/v1/a?signature=a,b"]
        assert [each.headers.keys() for each in files.received] == [["Host", "Accept", "User-Agent"]] * 2
        service.answer = lambda http: http.reply(302, b"", {"Location": f"{files.url}/sk-12345/a"})
        assert "holds our credential" in api.call("shop_get_a")["error"]["message"]
        assert len(files.received) == 2


def test_another_origins_401_costs_no_user_their_key(connect, service, api, ada):
    with HttpApi() as files:
        connect(document({"/a": {"get": {}}}), auth="user_key", allowed_origins=[files.url])
        user_keys.store(ada.pk, catalog.credential_named("shop"), "sk-12345")
        service.answer = lambda http: http.reply(302, b"", {"Location": files.url})
        files.answer = lambda http: http.reply(401, b"The link has expired.")

        assert "The link has expired." in api.call("shop_get_a")["error"]["message"]
        assert Connection.objects.get().is_active


def test_cancelling_ends_a_call_that_hangs(answered, service, api):
    service.answer = lambda http: service.closing.wait()
    call = api.call("shop_post_a", wait=0)
    wait_for(lambda: service.received)

    api.decide("cancel", call)

    assert "may have happened" in api.read(call, wait=30)["model_output"]


def test_users_share_no_cookie_and_a_rejected_key_is_asked_for_again(connect, service, api, ada, bob):
    connect(document({"/a": {"get": {}}}), auth="user_key")
    service.answer = lambda http: http.reply(200, b"[1]", {"Set-Cookie": "session=1"})
    for user in (ada, bob):
        (browser := Client()).force_login(user)
        browser.post((waiting := api.of(user).call("shop_get_a"))["action"]["url"], {"key": f"key-of-{user}"})
        assert api.of(user).read(waiting, wait=30)["result"] == "[1]"

    sent = [(each.headers["Authorization"], each.headers["Cookie"]) for each in service.received]
    assert sent == [("Bearer key-of-ada", None), ("Bearer key-of-bob", None)]
    service.answer = lambda http: http.reply(401, b"")
    assert api.call("shop_get_a")["status"] == "awaiting_authorization"


def test_a_reply_that_trickles_in_is_dropped_at_the_calls_time_limit(connect, service, api):
    dropped = []

    def trickle(http):
        http.reply(200, b"", {"Content-Length": 10**6})
        try:
            while not service.closing.wait(0.02):
                http.wfile.write(b" ")
        except OSError:
            dropped.append(True)

    connect(document({"/a": {"post": {}}}), timeout=1)
    service.answer = trickle

    assert api.call("shop_post_a")["error"]["code"] == "timeout"
    wait_for(lambda: dropped)
    assert len(service.received) == 1
