"""A source's own headers."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
import yaml
from django.contrib.auth.models import Permission, User
from django.db.models import ProtectedError
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.api import Api, problem
from tests.support.http_api import HttpApi
from tests.support.mcp_server import McpServer
from tests.support.serving import serving
from tests.tools_app.openapi.conftest import TEXT, connect, one, service  # noqa: F401 (fixtures)
from tests.tools_app.sources.conftest import no_links_left  # noqa: F401 (a fixture)
from tools_app.admin.sources import headers as on_the_form
from tools_app.audit import erasure
from tools_app.models import Agent, ApplicationUser, Call, Source, SourceState, Variable
from tools_app.setup import manifest, writer
from tools_app.setup.history.differences import Differences
from tools_app.setup.history.versions import of_row
from tools_app.setup.sources import syncing

# ruff: noqa: F811

pytestmark = pytest.mark.django_db(transaction=True)

SECRET = "the-key-of-the-app"
KEY = {"X-App-Key": {"variable": "app_key"}}
HEADERS = {"X-Tenant": "acme", **KEY, "X-User": {"from_user": "external_id"}}
IDS = ["Zoë 北?a=1&b#c", "Zo%C3%AB, 7"]


@pytest.fixture(autouse=True)
def app_key(transactional_db, variable):
    return variable("app_key", SECRET)


def customer(application, external_id):
    return Api.of_application(application, external_id.encode().decode("latin-1"))


def parameter(name, place, **more):
    return {"name": name, "in": place, "schema": TEXT, **more}


def at_once(function, users):
    with ThreadPoolExecutor() as threads:
        return list(threads.map(function, users))


def test_a_real_service_is_told_who_each_of_two_callers_is(connect, shop):
    both_are_here = asyncio.Barrier(2)

    async def report(request):
        await asyncio.wait_for(both_are_here.wait(), 30)
        told = [request.path_params["id"], request.query_params["owner"], unquote(request.headers["X-User"])]
        return JSONResponse({"told": told, "headers": dict(request.headers)})

    async def describe(request):
        assert (request.headers["X-App-Key"], request.headers.get("X-User")) == (SECRET, None)
        parameters = [parameter("id", "path"), parameter("owner", "query")]
        return JSONResponse(one("get", "/customers/{id}", parameters=parameters))

    with serving(Starlette(routes=[Route("/customers/{id}", report), Route("/openapi.json", describe)])) as url:
        row = {"from_user": {"id": "external_id", "owner": "external_id"}}
        connect(document=f"{url}/openapi.json", url=url, headers=HEADERS, row=row)
        users = [customer(shop, each) for each in IDS]
        for user in users:
            user.headers |= {"X-User": "forged", "Cookie": "theirs=1"}
        results = at_once(lambda user: json.loads(user.call("shop_it")["result"]), users)

    assert [each["told"] for each in results] == [[each] * 3 for each in IDS]
    for each in results:
        assert (each["headers"]["x-tenant"], each["headers"]["x-app-key"]) == ("acme", "***")
        assert not each["headers"].keys() & {"authorization", "cookie", "exulu-user"}
    assert SECRET not in str(list(Call.objects.values()))


@pytest.mark.parametrize("name", ["X-User", "x_user"])
def test_no_input_sets_one_and_a_caller_with_no_identity_sends_nothing(connect, service, shop, api, name):
    connect(one("get", parameters=[parameter(name, "header", required=True)]))
    connect(headers=HEADERS)
    user = customer(shop, "42")

    assert name not in user.get("/agents/support/tools").text
    assert problem(user.execute("shop_it", {name: "boss"})) == (422, "invalid_inputs")
    assert problem(api.execute("shop_it")) == (403, "no_identity")
    assert service.received == []
    assert user.call("shop_it")["status"] == "succeeded"
    assert [value for key, value in service.received[0].headers.items() if key.lower() in ("x-user", "x_user")] == [
        "42"
    ]

    connect(headers=None)
    assert name in user.get("/agents/support/tools").text


def test_none_follows_a_redirect_to_another_origin_or_goes_to_a_strangers_document(connect, service, shop):
    with HttpApi() as other:
        other.answer = lambda http: http.reply(200, one("get"))
        service.answer = lambda http: http.reply(302, {}, {"Location": f"{other.url}/there"})
        connect(document=f"{other.url}/openapi.json", headers=HEADERS, allowed_origins=[other.url])

        assert customer(shop, "42").call("shop_it")["status"] == "succeeded"

    assert service.received[0].headers["X-App-Key"] == SECRET
    assert {each.path for each in other.received} == {"/openapi.json", "/there"}
    assert not any(name in each.headers for each in other.received for name in HEADERS)


def test_two_applications_users_need_telling_apart_on_any_agent(connect, service, shop, till):
    connect(one("get"), headers=HEADERS)
    sales = Agent.objects.create(id="sales", name="Sales")
    sales.applications.add(till)
    sales.tools.create(tool_id="shop_it", enabled=True)
    assert problem(customer(till, "42").execute("shop_it", agent="sales")) == (409, "not_configured")

    connect(headers={**HEADERS, "X-App": {"from_user": "application"}})
    customer(till, "42").call("shop_it", agent="sales")

    assert [each.headers["X-App"] for each in service.received] == ["Till"]


@pytest.mark.parametrize("change", ["header", "value", "key"])
def test_a_waiting_call_outlasts_only_a_new_key(connect, service, api, app_key, change):
    headers = {**KEY, "X-User": {"from_user": "email"}}
    connect(one(), headers=headers, row={"approval": "user"})
    call = api.call("shop_it")
    if change == "header":
        connect(headers={**headers, "X-Tenant": "other"}, row={"approval": "user"})
    elif change == "value":
        User.objects.update(email="new@example.com")
    else:
        app_key.value = "a-newer-key"
        app_key.save()

    ended = api.decide("approve", call).json()

    if change == "key":
        assert [each.headers["X-App-Key"] for each in service.received] == ["a-newer-key"]
    else:
        assert (ended["error"]["code"], service.received) == ("tool_changed", [])


def connect_to(server, **source):
    tools = {"notes_*": {"enabled": True, "approval": "never"}}
    sources = {"notes": {"url": server.address, "headers": HEADERS, **source}}
    variables = {"app_key": {"value": SECRET}}
    whole = {"variables": variables, "sources": sources, "agents": {"support": {"tools": tools}}}
    manifest.apply(yaml.safe_dump(whole))


@pytest.mark.parametrize("shared", [False, True])
def test_an_mcp_session_is_never_shared_between_two_callers(shop, app_key, shared):
    def who(request):
        first = request.state.setdefault("user", request.headers["X-User"])
        return json.dumps([unquote(first), request.headers["X-App-Key"]])

    app_key.delete()  # The manifest makes it, and must read the tools with it.
    with McpServer(stateful=True) as server:
        server.add("who", who)
        server.admits = lambda http: http.headers["X-App-Key"] == SECRET
        connect_to(server, shared=shared)
        users = [customer(shop, each) for each in IDS]

        for _ in range(2):
            told = at_once(lambda user: json.loads(user.call("notes_who", conversation="same")["result"]), users)
            assert told == [[each, "***"] for each in IDS]
        assert len({each.headers["mcp-session-id"] for each in server.calls}) == 2

        if not shared:
            ended = []
            server.ends = lambda http: ended.append(unquote(http.headers.get("X-User", "")))
            erasure.erase(erasure.Person.of(ApplicationUser.objects.get(external_id=IDS[0]).user))
            assert IDS[0] in ended


def test_tools_are_listed_as_whoever_asks_and_a_rejected_key_shows_in_health(support, ada):
    with McpServer() as server:
        server.add("who")
        connect_to(server, headers={**KEY, "X-User": {"from_user": "username"}})
        source = Source.objects.get()
        server.admits = lambda http: http.headers["X-User"] == "ada"
        found = syncing.look(source, source.state, ada)
        assert (list(found.listing.tools), found.user_id) == (["who"], ada.pk)

        server.admits = lambda http: False
        syncing.record(source, syncing.look(source, source.state))

    state = SourceState.objects.get()
    assert (state.health, state.suspect_variable.name) == ("failing", "app_key")
    assert "rejected our credential" in state.problem


def test_a_source_is_failing_only_if_it_rejects_more_than_one_caller(connect, service, shop):
    connect(one("get"), headers=HEADERS)
    service.answer = lambda http: http.reply(401, {})
    stranger = customer(shop, "stranger")

    for _ in range(3):
        stranger.call("shop_it")
    assert SourceState.objects.get().call_problem == ""

    customer(shop, "42").call("shop_it")
    assert SourceState.objects.get().call_problem == "rejected"


def test_a_header_with_a_variable_is_a_credential(connect, api, ada, app_key):
    connect(one("get"), headers=KEY)
    ada.user_permissions.add(Permission.objects.get(codename="change_source"))
    source = Source.objects.get()
    source.url = "http://127.0.0.1:9"

    with pytest.raises(writer.NotPermitted, match="where a credential is sent"), writer.change(ada) as change:
        change.save(source)
    with pytest.raises(ProtectedError, match="the header X-App-Key of the source shop"):
        app_key.delete()

    app_key.value = "two\nlines"
    app_key.save()
    assert problem(api.execute("shop_it")) == (409, "not_configured")


def test_the_manifest_and_the_history_name_them(connect):
    connect(one("get"))
    before = of_row(Source.objects.get())
    connect(headers=HEADERS)
    exported = manifest.export()

    assert yaml.safe_load(exported)["sources"]["shop"]["headers"] == HEADERS
    assert (SECRET in exported, manifest.apply(exported)) == (False, [])
    told = Differences().between(Source, before, of_row(Source.objects.get()))
    assert {each.label: (each.old, each.new) for each in told} == {
        "Header X-Tenant": ("not sent", '"acme"'),
        "Header X-App-Key": ("not sent", "the variable app_key"),
        "Header X-User": ("not sent", "the caller's id in their application"),
    }


def test_the_form_reads_quotes_as_a_manifest_does_and_keeps_those_that_belong_to_a_value(connect):
    quoted = {"If-Match": '"abc"', "X-List": '"a", "b"', "X-Json": '{"a": 1}', "X-Id": "{6B29FC40-CA47-1067}"}
    connect(one("get"), headers=quoted)

    assert on_the_form.from_text(on_the_form.as_text(Source.objects.get())) == quoted
    typed = """X-Tenant: "acme"\nX-Town: 'Ulm'\nX-User: {from_user: "email"}"""
    assert on_the_form.from_text(typed) == {"X-Tenant": "acme", "X-Town": "Ulm", "X-User": {"from_user": "email"}}


def test_wrong_ones_are_refused_with_the_cause(connect):
    for headers, said in [
        ({"X Tenant": "a"}, "letters, digits"),
        ({"Host": "a"}, "set for each request"),
        ({"Mcp-Session-Id": "a"}, "set for each request"),
        ({"authorization": "a"}, "sign-in already"),
        ({"X-A": "a", "x_a": "b"}, "given twice"),
        ({"X-A": "a\r\nX-B: b"}, "one line"),
        ({"X-A": ""}, "one line"),
        ({"X-A": "{variable: app_key}"}, "no quotes"),
        ({"X-A": "Bearer {variable: app_key}"}, "put the whole value into the variable"),
        ({"X-A": "{{from_user: username}}"}, "would be sent as it is written"),
        ({"X-A": '{"from_user": "username"}'}, "would be sent as it is written"),
        ({"X-A": "from_user: username"}, "would be sent as it is written"),
        ({"X-A": "{{ user.email }}"}, "would be sent as it is written"),
        ({"X-A": "{username}"}, "would be sent as it is written"),
        ({"X-A": "Bearer ${APP_KEY}"}, "would be sent as it is written"),
        ({"X-A": {"variable": "gone"}}, "must name a variable"),
        ({"X-A": {"from_user": "first_name"}}, "one of external_id"),
        ({"X-A": {"variable": "app_key", "from_user": "email"}}, "expected text"),
    ]:
        with pytest.raises(manifest.ManifestError, match=said):
            connect(one("get"), headers=headers, auth={"type": "key", "variable": "app_key"})
    assert (Source.objects.count(), Variable.objects.count()) == (0, 1)
