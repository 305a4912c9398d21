"""A request is as the document says, and a model's value stays where it belongs."""

import asyncio
import base64
import json
from urllib.parse import unquote

import pytest
from django.core.management import call_command

from tests.support.api import problem
from tests.support.http_api import HttpApi
from tests.tools_app.openapi.conftest import TEXT, body, document, fields, one
from tools_app import exulu

LIST, OBJECT = ["a", "b,c"], {"x": 1, "y": "z"}
BINARY = {"type": "string", "format": "binary"}


def parameter(place, name="p", **more):
    return {"name": name, "in": place, "schema": {}, **more}


def as_file(content, name="notes.txt"):
    return f"data:text/plain;name={name};base64,{base64.b64encode(content).decode()}"


STYLES = [
    ("query", None, None, LIST, "?p=a&p=b%2Cc"),
    ("query", None, None, True, "?p=true"),
    ("query", None, None, OBJECT, "?x=1&y=z"),
    ("query", "form", False, LIST, "?p=a,b%2Cc"),
    ("query", "form", False, OBJECT, "?p=x,1,y,z"),
    ("query", "spaceDelimited", None, LIST, "?p=a%20b%2Cc"),
    ("query", "pipeDelimited", None, LIST, "?p=a%7Cb%2Cc"),
    ("query", "pipeDelimited", True, LIST, "?p=a&p=b%2Cc"),
    ("query", "deepObject", True, {"x": {"gt": 1}}, "?p%5Bx%5D%5Bgt%5D=1"),
    ("path", None, None, LIST, "/a,b%2Cc"),
    ("path", "simple", True, OBJECT, "/x=1,y=z"),
    ("path", "label", False, LIST, "/.a,b%2Cc"),
    ("path", "label", True, OBJECT, "/.x=1.y=z"),
    ("path", "matrix", False, LIST, "/;p=a,b%2Cc"),
    ("path", "matrix", True, LIST, "/;p=a;p=b%2Cc"),
    ("path", "matrix", True, OBJECT, "/;x=1;y=z"),
]


def test_every_style_of_parameter(connect, send):
    def operation(place, style, explode):
        given = {name: it for name, it in {"style": style, "explode": explode}.items() if it is not None}
        return {"parameters": [parameter(place, **given)]}

    connect(
        document(
            {
                f"/t{number}{'/{p}' * (row[0] == 'path')}": {
                    "get": {"operationId": f"t{number}", **operation(*row[:3])}
                }
                for number, row in enumerate(STYLES)
            }
        )
    )

    sent = [send({"p": row[3]}, f"shop_t{number}").path for number, row in enumerate(STYLES)]
    assert sent == [f"/v1/t{number}{row[4]}" for number, row in enumerate(STYLES)]


def test_headers_cookies_and_json_parameters(connect, send):
    as_json = {"name": "filter", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}}
    connect(one("get", parameters=[parameter("header", "X-Ids"), parameter("cookie", "theme"), as_json]))

    got = send({"X-Ids": [1, 2], "theme": "dark; admin=1", "filter": {"a": 1}})

    assert (got.headers["X-Ids"], got.headers["Cookie"]) == ("1,2", "theme=dark%3B%20admin%3D1")
    assert unquote(got.path) == '/v1/things?filter={"a":1}'


def test_swaggers_collection_formats_and_forms(connect, send):
    lists = [
        {"name": name, "in": "query", "type": "array", "items": TEXT, "collectionFormat": name}
        for name in ("csv", "multi", "pipes")
    ]
    form = {"name": "title", "in": "formData", "type": "string", "required": True}
    connect(one(parameters=[*lists, form], top={"version": "2.0"}))

    got = send({**{name: ["a", "b"] for name in ("csv", "multi", "pipes")}, "body": {"title": "a&b=c"}})

    assert got.path == "/v1/things?csv=a,b&multi=a&multi=b&pipes=a%7Cb"
    assert (got.headers["Content-Type"], got.body) == ("application/x-www-form-urlencoded", b"title=a%26b%3Dc")


def test_a_value_never_leaves_its_segment_header_or_parameter(connect, api, send, service):
    given = [
        parameter("path", "id", description="A number or a path."),
        parameter("header", "X-Note"),
        parameter("query", "q"),
        parameter("query", "owner"),
    ]
    connect(one("get", "/things/{id}/notes", parameters=given), row={"fixed": {"owner": "acme"}})

    assert send({"id": "a/b?c#d%2e", "q": "x&owner=me"}).path == (
        "/v1/things/a%2Fb%3Fc%23d%252e/notes?q=x%26owner%3Dme&owner=acme"
    )
    for inputs in [
        {"id": ".."},
        {"id": "."},
        {"id": "a/../../b"},
        {"X-Note": "a\r\nX-Admin: 1"},
        {"q": {"Owner": "me"}},
    ]:
        assert "Nothing was sent" in api.call("shop_it", {"id": "1", **inputs})["error"]["message"]
    assert problem(api.execute("shop_it", {"id": ""})) == (422, "invalid_inputs")
    assert len(service.received) == 1


def test_a_body_field_may_be_named_like_a_parameter_and_a_paths_parameters_count(connect, send):
    schemas = {"Base": fields("id", id=TEXT), "Thing": {"allOf": [{"$ref": "#/components/schemas/Base"}, fields(n={})]}}
    components = {"schemas": schemas, "requestBodies": {"It": body({"$ref": "#/components/schemas/Thing"})}}
    operation = {
        "operationId": "it",
        "parameters": [parameter("query", "id"), parameter("query", "body")],
        "requestBody": {"$ref": "#/components/requestBodies/It"},
    }
    paths = {"/things/{id}": {"parameters": [parameter("path", "id")], "put": operation}}
    connect(document(paths, components=components))

    got = send({"id": "1", "id_query": "2", "body_query": "4", "body": {"id": "3", "n": 5}})

    assert (got.method, got.path, json.loads(got.body)) == ("PUT", "/v1/things/1?id=2&body=4", {"id": "3", "n": 5})


def test_null_clears_a_nullable_field_and_read_only_fields_are_no_inputs(connect, send, listed, api):
    base = fields("id", "name", name=TEXT, due={**TEXT, "nullable": True})
    thing = {"allOf": [{"$ref": "#/components/schemas/Base"}, fields(id={"$ref": "#/components/schemas/Id"})]}
    schemas = {"Base": base, "Id": {**TEXT, "readOnly": True}}
    by_id = [parameter("query", "id", schema={"$ref": "#/components/schemas/Id"})]
    connect(one("patch", parameters=by_id, requestBody=body(thing), top={"components": {"schemas": schemas}}))

    shown = listed()["shop_it"]["input_schema"]["properties"]["body"]
    assert (list(shown["properties"]), shown["required"]) == (["name", "due"], ["name"])
    assert send({"id": "7", "body": {"name": "a"}}).path == "/v1/things?id=7"
    assert json.loads(send({"body": {"name": "a", "due": None}}).body) == {"name": "a", "due": None}
    assert problem(api.execute("shop_it", {"body": {"name": "a", "id": "7"}})) == (422, "invalid_inputs")


def test_a_cycle_of_references_is_checked_to_any_depth(connect, send, api):
    node = fields(n={"type": "integer"}, child={"$ref": "#/definitions/Node"})
    given = [{"name": "any", "in": "body", "schema": {"$ref": "#/definitions/Node"}}]
    connect(one(parameters=given, top={"version": "2.0", "definitions": {"Node": node}}))

    assert send({"body": {"child": {"child": {"n": "3"}}}}).body == b'{"child":{"child":{"n":3}}}'
    assert problem(api.execute("shop_it", {"body": {"child": {"child": {"n": "x"}}}})) == (422, "invalid_inputs")


def test_a_form_has_its_nested_values_in_brackets(connect, send):
    encoding = {"expand": {"style": "deepObject", "explode": True}}
    connect(one(requestBody=body({"type": "object"}, "application/x-www-form-urlencoded", encoding=encoding)))

    got = send({"body": {"items": [{"price": "p"}], "meta": {"a": True}, "tags": ["x", "y"], "expand": ["z"]}})

    assert unquote(got.body.decode()) == "items[0][price]=p&meta[a]=true&tags=x&tags=y&expand[0]=z"


def test_multipart_has_named_files_and_json_parts(connect, send):
    schema = fields(
        "scans", about={"type": "object"}, count={"type": "integer"}, scans={"type": "array", "items": BINARY}
    )
    both = {"content": {"application/json": {"schema": {}}, **body(schema, "multipart/form-data")["content"]}}
    connect(one(requestBody=both))

    got = send({"body": {"about": {"a": 1}, "count": 2, "scans": [as_file(b"one"), as_file(b"two", "b.txt")]}})

    assert got.parts() == [
        ("about", None, "application/json", b'{"a":1}'),
        ("count", None, None, b"2"),
        ("scans", "notes.txt", "text/plain", b"one"),
        ("scans", "b.txt", "text/plain", b"two"),
    ]


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "sent_as"),
    [
        ("application/octet-stream", BINARY, as_file(b"\x00\xff"), "application/octet-stream"),
        ("*/*", BINARY, as_file(b"\x00\xff"), "text/plain"),
        ("text/csv", BINARY, as_file(b"\x00\xff"), "text/csv"),
        ("image/png", None, as_file(b"\x00\xff"), "image/png"),
        ("text/markdown", TEXT, "# é", "text/markdown"),
    ],
)
def test_a_raw_body(connect, send, media_type, schema, value, sent_as):
    connect(one(requestBody=body(schema, media_type)))
    got = send({"body": value})
    assert (got.headers["Content-Type"], got.body) == (sent_as, b"\x00\xff" if "base64" in value else value.encode())


def test_the_credential_is_no_input_and_leaves_other_parameters_as_they_are(connect, variable, send, listed):
    variable("key", "sk-12345")
    given = [parameter("query", "api_key", required=True), parameter("header", "Authorization")]
    connect(
        one("get", "/things?beta=true#again", parameters=[*given, parameter("query", explode=False)]),
        auth={"type": "key", "variable": "key", "query": "api_key"},
    )

    assert list(listed()["shop_it"]["input_schema"]["properties"]) == ["p"]
    assert send({"p": LIST}).path == "/v1/things?beta=true&p=a,b%2Cc&api_key=sk-12345"


def test_the_address_replaces_the_main_server_wherever_the_document_names_it(connect, variable, send, api):
    def at(url):
        return {"get": {"servers": [{"url": url}]}}

    variable("key", "sk-12345")
    main = {"url": "https://{region}.example.com/2.0", "variables": {"region": {"default": "eu"}}}
    with HttpApi() as uploads:
        paths = {
            "/same": at("https://eu.example.com/2.0/"),
            "/below": at("https://eu.example.com/2.0/beta"),
            "/root": at("https://eu.example.com"),
            "/far": at(f"{uploads.url}/up"),
        }
        connect(document(paths, servers=[main]), auth={"type": "key", "variable": "key"})

        sent = [send(tool=f"shop_get_{name}").path for name in ("same", "below", "root")]
        assert sent == ["/v1/same", "/v1/beta/below", "/root"]
        assert f"led to {uploads.url}" in api.call("shop_get_far")["error"]["message"]
        assert uploads.received == []

        connect(allowed_origins=[uploads.url])
        api.call("shop_get_far")
        assert (uploads.received[0].path, uploads.received[0].headers["Authorization"]) == (
            "/up/far",
            "Bearer sk-12345",
        )


def test_only_get_and_head_need_no_approval(connect, api):
    connect(document({"/a": {"get": {}, "head": {}, "post": {}, "delete": {}}}), row={"approval": "default"})
    statuses = [api.call(f"shop_{method}_a")["status"] for method in ("get", "head", "post", "delete")]
    assert statuses == ["succeeded", "succeeded", "awaiting_approval", "awaiting_approval"]


def test_a_list_or_an_object_is_no_way_out_either(connect, api, send, service):
    given = [
        parameter("path", "id"),
        parameter("query", "filter", style="deepObject", schema=fields(owner=TEXT)),
        parameter("cookie", "look", style="deepObject"),
    ]
    connect(one("delete", "/things/{id}", parameters=given), row={"fixed": {"filter.owner": "acme"}})

    assert send({"id": "1", "look": {"a=1; admin": 1}}).headers["Cookie"] == "look%5Ba%3D1%3B%20admin%5D=1"
    for inputs in {"id": [""]}, {"id": [None]}, {"id": "1", "filter": {"owner][": "me"}}:
        assert "Nothing was sent" in api.call("shop_it", inputs)["error"]["message"]
    assert len(service.received) == 1


@pytest.mark.parametrize("media_type", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_no_field_of_a_form_passes_for_another(connect, api, send, service, media_type):
    form = body(fields(owner=TEXT, more={"type": "object"}), media_type, encoding={"more": {"explode": True}})
    connect(one(requestBody=form), row={"fixed": {"body.owner": "acme"}})

    for given in {"more": {"owner": "me"}}, {"owner[]": "me"}:
        assert "Nothing was sent" in api.call("shop_it", {"body": given})["error"]["message"]
    assert service.received == []
    assert b"colour" in send({"body": {"more": {"colour": "red"}, "tag[a]": 1, "tag[b]": 2}}).body


def test_a_key_in_a_cookie_is_no_input_and_joins_the_other_cookies(connect, variable, send):
    variable("key", "sk-12345")
    given = [parameter("cookie", "session", required=True), parameter("cookie", "theme")]
    connect(
        one("get", parameters=given), auth={"type": "key", "variable": "key", "header": "Cookie", "prefix": "session="}
    )

    assert send({"theme": "dark"}).headers["Cookie"] == "session=sk-12345; theme=dark"


def test_an_imported_tool_is_found_from_python_and_listed_by_the_command(connect, ada, capsys):
    async def from_async_code():
        return await exulu.tools["shop_it"].aexecute(agent="support", user=ada)

    connect(one("get", summary="Lists things"))
    call_command("tools")

    assert "shop_it function shop Lists things" in " ".join(capsys.readouterr().out.split())
    assert exulu.tools["shop_it"].execute(agent="support", user=ada).status == "succeeded"
    assert asyncio.run(from_async_code()).status == "succeeded"
    assert exulu.tools.get("shop_other") is None
