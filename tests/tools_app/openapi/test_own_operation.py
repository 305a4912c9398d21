"""A request reaches its own operation, whole, or isn't sent."""

import io
import json
from urllib.parse import unquote

import pytest
from django.core.management import call_command
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from tests.support.serving import serving
from tests.tools_app.openapi.conftest import body, document, fields, one
from tools_app.models import SourceState
from tools_app.setup import manifest

FORM = "application/x-www-form-urlencoded"
ROUTES = {
    "listUsers": "/users",
    "getMe": "/users/me",
    "getCard": "/users/{name}.vcf",
    "getUser": "/users/{name}",
    "getSalary": "/users/{name}/salary",
    "getYear": "/users/{name}/{year:int}",
    "getPayslip": "/users/{name}/payslips/{path:path}",
    "getOrder": "/orders/{id}",
    "getProtection": "/branches/{branch:path}/protection",
    "getBranch": "/branches/{branch:path}",
}


@pytest.fixture
def reached(connect):
    """The operations that a Starlette server has run. Its document lacks `getMargin`."""
    reached = []

    def route(name, path):
        async def answer(request):
            reached.append(name)
            return PlainTextResponse(" ".join(request.path_params.values()))

        return Route(path, answer)

    routes = ROUTES | {"getMargin": "/orders/{id}/margin"}
    with serving(Starlette(routes=[route(*each) for each in routes.items()])) as url:
        connect(document({path: {"get": {"operationId": name}} for name, path in ROUTES.items()}), url=url)
        yield reached


def test_a_value_never_leads_to_another_operation(reached, api):
    names = [
        *("7/salary", "7/salary/", "7//salary", "7\\salary", "7%2Fsalary", "7%252fsalary", "7/salary;x", "7/Salary"),
        *("7/2026", "7/payslips/2026/may.pdf", "7.vcf", "me", "ME", "me\n", "me;x", "me.json", "%6de", "/me"),
        *("/", " ", ";", "..", "%2e%2e", "..;", "..\\orders"),
    ]
    asked = [("getUser", {"name": name}) for name in names]
    asked += [("getOrder", {"id": "7/margin"}), ("getBranch", {"branch": "fix/kettle/protection"})]

    for tool, inputs in asked:
        call = api.call(f"shop_{tool}", inputs)
        assert (call["status"], reached) == ("failed", []), inputs
        assert "Nothing was sent" in call["model_output"]


def test_a_value_that_stays_in_its_operation_is_sent(reached, api):
    asked = [
        *(("getUser", "name", name) for name in ("7", "salary", "a.b@example.com", "C#", "100%", "a;b")),
        ("getSalary", "name", "me"),
        ("getCard", "name", "7"),
        ("getBranch", "branch", "fix/users/me"),
        ("getProtection", "branch", "fix/kettle"),
    ]
    for tool, name, value in asked:
        assert (api.call(f"shop_{tool}", {name: value})["result"], reached[-1]) == (value, tool)


def test_operations_that_are_left_out_or_not_yet_accepted_are_out_of_reach_too(connect, api, send, service):
    paths = {"/items/{name}": {"delete": {"operationId": "it"}}, "/items/all": {"delete": {"$ref": "all.yaml"}}}
    connect(document(paths))
    assert send({"name": "old"}).path == "/v1/items/old"
    connect(document(paths | {"/items/old": {"delete": {}}, "/items/export": {"get": {}}}))
    call_command("sync", "shop", stdout=io.StringIO())

    for name in "all", "old":
        assert "Nothing was sent" in api.call("shop_it", {"name": name})["model_output"]
    assert send({"name": "export"}).path == "/v1/items/export"  # That one has another method.
    assert len(service.received) == 2


def test_an_id_may_hold_a_slash_where_the_document_says_so(connect, send):
    given = {"name": "id", "in": "path", "description": "The ID or URL-encoded path of the project."}
    connect(one("get", "/projects/{id}/issues", parameters=[given]))
    assert send({"id": "acme/shop"}).path == "/v1/projects/acme%2Fshop/issues"


def test_an_id_may_hold_a_slash_where_the_path_marks_it(connect, send):
    connect(one("get", "/topics/{+id}"))
    assert unquote(send({"id": "acme/news"}).path) == "/v1/topics/acme/news"


def test_a_filter_that_is_empty_is_not_dropped(connect, api, send, service):
    def taking(**more):
        return {"parameters": [{"name": "ids", "in": "query", "schema": {}, **more}]}

    as_json = {"name": "ids", "in": "query", "required": True, "content": {"application/json": {}}}
    paths = {
        "/required": {"get": taking(required=True), "delete": taking(required=True, explode=False)},
        "/header": {"delete": taking(required=True, **{"in": "header"})},
        "/optional": {"get": taking(), "delete": taking()},
        "/form": {"delete": {"requestBody": body(fields("ids"), FORM)}},
        "/parts": {"delete": {"requestBody": body(fields("ids"), "multipart/form-data")}},
        "/json": {"delete": {"parameters": [as_json]}},
    }
    connect(document(paths))
    required = ("get_required", "delete_required", "delete_header")
    asked = [(tool, {"ids": empty}) for tool in required for empty in ([], {}, None)]
    asked += [("get_required", {"ids": {"a": None}}), ("delete_optional", {"ids": []})]
    asked += [(tool, {"body": {"ids": []}}) for tool in ("delete_form", "delete_parts")]

    for tool, inputs in asked:
        assert "Nothing was sent" in api.call(f"shop_{tool}", inputs)["model_output"], (tool, inputs)
    assert service.received == []
    assert send({"ids": []}, "shop_get_optional").path == "/v1/optional"
    assert send({"ids": None}, "shop_delete_optional").path == "/v1/optional"
    assert send({"ids": []}, "shop_delete_json").path == "/v1/json?ids=%5B%5D"


def test_the_operations_and_the_query_string_of_openapi_3_2(connect, api, send):
    def whole_query(content):
        return {"parameters": [{"name": "q", "in": "querystring", "required": True, "content": content}]}

    form = {"$ref": "#/components/mediaTypes/Filter"}
    item = {
        "delete": whole_query({FORM: form}),
        "query": {"requestBody": body({"type": "object"})},
        "additionalOperations": {"COPY": whole_query({"application/json": {}}), "CONNECT": {}, "A B": {}},
    }
    components = {"mediaTypes": {"Filter": {"schema": fields(ids={"type": "array"}, owner={})}}}
    connect(document({"/items": item}, version="3.2.0", components=components))

    assert send({"q": {"ids": [1, 2], "owner": "a&b"}}, "shop_delete_items").path == "/v1/items?ids=1&ids=2&owner=a%26b"
    for empty in {}, {"ids": [], "owner": "ada"}:
        assert "Nothing was sent" in api.call("shop_delete_items", {"q": empty})["model_output"]
    asked = send({"body": {"a": 1}}, "shop_query_items")
    assert (asked.method, asked.body) == ("QUERY", b'{"a":1}')
    copied = send({"q": {"a": 1}}, "shop_copy_items")
    assert (copied.method, copied.path) == ("COPY", "/v1/items?%7B%22a%22%3A1%7D")
    assert len(SourceState.objects.get().left_out) == 2


def test_an_operation_that_cannot_be_sent_whole_is_left_out(connect, listed):
    unusable = [
        {"parameters": [{"name": "ids", "in": "matrix", "required": True}]},
        {"parameters": [{"name": "id", "in": "path", "required": True}]},
        {"parameters": [{"name": "q", "in": "querystring", "content": {"application/xml": {}}}]},
        {"parameters": {"$ref": "parameters.yaml"}},
        {"requestBody": {"content": {"$ref": "content.yaml"}}},
        {"requestBody": {"content": {"application/json": {"$ref": "thing.yaml"}}}},
        "delete.yaml",
    ]
    paths = {f"/t{number}": {"delete": each} for number, each in enumerate(unusable)}
    connect(document(paths | {"/good": {"get": {}}}))

    assert list(listed()) == ["shop_get_good"]
    assert len(SourceState.objects.get().left_out) == len(unusable)


def test_apply_says_how_many_operations_are_in_other_files_and_how_to_bundle_them(transactional_db, service, tmp_path):
    def apply(paths):
        own = {"operationId": "find", "parameters": [{"name": "q", "in": "query"}]}
        (tmp_path / "api.json").write_text(json.dumps(document(paths, **{"x-find": own})))
        text, notes = f"sources: {{shop: {{document: api.json, url: '{service.url}'}}}}", []
        return manifest.apply(text, folder=tmp_path, say=notes.append), notes

    elsewhere = {f"/t{number}": {"delete": {"$ref": f"t{number}.yaml"}} for number in range(30)}
    with pytest.raises(manifest.ManifestError, match=r"30 operations .* other files.* bundle"):
        apply(elsewhere)

    changes, [note] = apply(elsewhere | {"/find": {"get": {"$ref": "#/x-find"}}})

    assert "+ sources.shop.tools: 1 imported" in changes
    assert note.startswith("shop: Left out 30 operations that refer to other files.")
    assert "cli bundle" in note
