"""Every cell of the specification's tables of styles, and the common extensions, as a Starlette server reads them."""

import json

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.api import problem
from tests.support.serving import serving
from tests.tools_app.openapi.conftest import TEXT, body, document, fields, one
from tools_app.models import SourceTool

FORM = "application/x-www-form-urlencoded"
VALUES = ("tea", ["tea", "milk"], {"cups": 2, "size": "L"})

# For a parameter named p: its place, style and explode, and how it looks with each of the values.
TABLE = [
    ("path", "simple", False, "tea", "tea,milk", "cups,2,size,L"),
    ("path", "simple", True, "tea", "tea,milk", "cups=2,size=L"),
    ("path", "label", False, ".tea", ".tea,milk", ".cups,2,size,L"),
    ("path", "label", True, ".tea", ".tea.milk", ".cups=2.size=L"),
    ("path", "matrix", False, ";p=tea", ";p=tea,milk", ";p=cups,2,size,L"),
    ("path", "matrix", True, ";p=tea", ";p=tea;p=milk", ";cups=2;size=L"),
    ("query", "form", False, "p=tea", "p=tea,milk", "p=cups,2,size,L"),
    ("query", "form", True, "p=tea", "p=tea&p=milk", "cups=2&size=L"),
    ("query", "spaceDelimited", False, None, "p=tea%20milk", "p=cups%202%20size%20L"),
    ("query", "pipeDelimited", False, None, "p=tea%7Cmilk", "p=cups%7C2%7Csize%7CL"),
    ("query", "deepObject", True, None, None, "p%5Bcups%5D=2&p%5Bsize%5D=L"),
    ("query", "deepObject", False, None, None, "p%5Bcups%5D=2&p%5Bsize%5D=L"),
    ("header", "simple", False, "tea", "tea,milk", "cups,2,size,L"),
    ("header", "simple", True, "tea", "tea,milk", "cups=2,size=L"),
    ("cookie", "form", False, "p=tea", "p=tea,milk", "p=cups,2,size,L"),
    ("cookie", "cookie", False, "p=tea", "p=tea,milk", "p=cups,2,size,L"),
    ("cookie", "cookie", True, "p=tea", "p=tea; p=milk", "cups=2; size=L"),
]


async def echo(request):
    raw = (await request.body()).decode()
    async with request.form() as form:
        parsed_form = form.multi_items()
    return JSONResponse(
        {
            "path": request.scope["raw_path"].decode().removeprefix("/"),
            "query": request.url.query,
            "header": request.headers.get("p"),
            "cookie": request.headers.get("cookie"),
            "body": raw,
            "type": request.headers.get("content-type"),
            "accept": request.headers.get("accept"),
            "parsed": {"query": request.query_params.multi_items(), "form": parsed_form, "cookies": request.cookies},
        }
    )


@pytest.fixture
def serve(connect):
    with serving(Starlette(routes=[Route("/{all:path}", echo, methods=["GET", "POST"])])) as url:
        yield lambda content: connect(content, url=url)


@pytest.fixture
def echoed(api):
    def echoed(inputs, tool="it"):
        call = api.call(f"shop_{tool}", inputs)
        assert call["status"] == "succeeded", call["model_output"]
        return json.loads(call["result"])

    return echoed


@pytest.fixture
def is_unsent(api):
    return lambda inputs, tool="it": "Nothing was sent" in api.call(f"shop_{tool}", inputs)["model_output"]


def numbered(operations, method="get", **top):
    """Each is a path's ending and an operation. The tools are t0, t1 and so on."""
    paths = {f"/{n}{end}": {method: {"operationId": f"t{n}", **it}} for n, (end, it) in enumerate(operations)}
    return document(paths, **top)


def taking(place, name="p", **more):
    return {"parameters": [{"name": name, "in": place, **more}]}


def test_each_style_of_a_parameter(serve, echoed):
    ends = {"path": "/{p}"}
    serve(numbered((ends.get(at, ""), taking(at, style=style, explode=explode)) for at, style, explode, *_ in TABLE))

    for number, (place, style, explode, *cells) in enumerate(TABLE):
        for value, cell in zip(VALUES, cells, strict=True):
            if cell:
                got = echoed({"p": value}, f"t{number}")[place]
                assert got.removeprefix(f"{number}/") == cell, (place, style, explode)


def test_each_style_of_a_forms_field(serve, echoed):
    rows = [row for row in TABLE if row[0] == "query"]
    forms = [body({}, FORM, encoding={"p": {"style": style, "explode": explode}}) for _, style, explode, *_ in rows]
    serve(numbered((("", {"requestBody": each}) for each in forms), "post"))

    for number, (_, style, explode, *cells) in enumerate(rows):
        for value, cell in zip(VALUES, cells, strict=True):
            if cell:
                assert echoed({"body": {"p": value}}, f"t{number}")["body"] == cell, (style, explode)


def test_each_of_swaggers_collection_formats(serve, echoed):
    formats = {None: ["a,b"], "csv": ["a,b"], "ssv": ["a b"], "tsv": ["a\tb"], "pipes": ["a|b"], "multi": ["a", "b"]}

    def operation(name):
        as_list = {"name": "p", "type": "array", "items": TEXT, "collectionFormat": name}
        return "", {"parameters": [{**as_list, "in": "query"}, {**as_list, "in": "formData"}]}

    serve(numbered(map(operation, formats), "post", version="2.0"))

    for number, values in enumerate(formats.values()):
        parsed = echoed({"p": ["a", "b"], "body": {"p": ["a", "b"]}}, f"t{number}")["parsed"]
        assert parsed["query"] == parsed["form"] == [["p", each] for each in values]


def test_an_item_that_would_be_read_as_two_is_not_sent(serve, is_unsent):
    serve(numbered([("", taking("query", style="pipeDelimited")), ("", taking("header"))]))
    assert is_unsent({"p": ["1|2"]}, "t0")
    assert is_unsent({"p": ["1,2"]}, "t1")


def test_a_paging_object_is_spread_over_the_query(serve, echoed, is_unsent):
    given = taking("query", "pageable", required=True, schema=fields(page={}, sort={}))
    serve(document({"/a": {"get": given, "post": given}}))

    got = echoed({"pageable": {"page": 1, "sort": ["name,desc", "id"], "size": {"gt": 2}}}, "get_a")

    assert got["parsed"]["query"] == [["page", "1"], ["sort", "name,desc"], ["sort", "id"], ["size[gt]", "2"]]
    assert echoed({"pageable": {"sort": []}}, "get_a")["query"] == ""
    assert is_unsent({"pageable": {"page": 1, "sort": []}}, "post_a")


def test_reserved_characters_stay_where_allowed_but_end_no_parameter(serve, echoed):
    serve(one("get", **taking("query", allowReserved=True)))

    got = echoed({"p": "a/b:c%20d&admin=1+#%"})

    assert (got["query"], got["parsed"]["query"]) == ("p=a/b:c%20d%26admin=1%2B%23%25", [["p", "a/b:c d&admin=1+#%"]])


def test_a_cookie_in_the_cookie_style_is_not_escaped_and_passes_for_no_other(serve, echoed, is_unsent):
    given = [{"name": "p", "in": "cookie", "style": "cookie"}, {"name": "owner", "in": "cookie"}]
    serve(one("get", parameters=given))

    assert echoed({"p": "YQ==/"})["parsed"]["cookies"] == {"p": "YQ==/"}
    assert is_unsent({"p": "1; owner=me"})
    assert is_unsent({"p": {"owner": "me"}})


def test_slashes_stay_where_the_document_marks_a_path(serve, echoed, is_unsent):
    templates = ["{+p}", "{p+}", "{p*}", "{*p}", "{p:path}", "{p:.+}", "<path:p>", "{p=projects/*/topics/*}", "{p=**}"]
    marks = [{name: True} for name in ("allowReserved", "x-multi-segment", "x-ms-skip-url-encoding")]
    marks += [{"schema": {"format": "path"}}, {"schema": {"pattern": "projects/[^/]+/topics/[^/]+"}}]
    operations = [(f"/{each}", taking("path")) for each in templates] + [("/{p}", taking("path", **it)) for it in marks]
    serve(numbered(operations))

    for number in range(len(operations)):
        assert echoed({"p": "projects/p 1/topics/t?"}, f"t{number}")["path"] == f"{number}/projects/p%201/topics/t%3F"
        assert is_unsent({"p": "projects/../topics/t"}, f"t{number}")


def test_a_path_with_slashes_still_leads_to_no_other_operation(serve, echoed, is_unsent, api):
    paths = {
        "/{+name}": {"get": {"operationId": "it"}},
        "/{+name}/secrets": {"get": {}},
        "/v2/{name=projects/*/topics/*}": {"post": {"operationId": "topic"}},
    }
    serve(document(paths))

    assert echoed({"name": "/projects/p1"})["path"] == "projects/p1"
    assert is_unsent({"name": "projects/p1/secrets"})
    assert problem(api.execute("shop_topic", {"name": "projects/p1/keys/k1"})) == (422, "invalid_inputs")


def test_numbers_go_as_they_were_meant_or_are_refused(serve, echoed, api):
    number = {"type": "number"}
    schema = fields(amount=number, count={"type": "integer"}, either={"type": ["number", "string"]})
    serve(one(requestBody=body(schema), **taking("query", schema=number)))
    long = "1.000000000000000001"

    for value, sent in [(0.00005, "0.00005"), (1e22, "1" + "0" * 22), ("19.90", "19.9"), (2**70, str(2**70))]:
        assert echoed({"p": value, "body": {}})["query"] == f"p={sent}"
    assert echoed({"body": {"count": 7.0, "either": long}})["body"] == f'{{"count":7,"either":"{long}"}}'
    for given in (f'"amount": "{long}"', f'"amount": {long}', f'"unlisted": [{long}]', '"amount": 1e-400'):
        assert "would lose digits" in api.execute("shop_it", f'{{"body": {{{given}}}}}').json()["detail"]


def test_a_required_content_type_or_accept_is_sent_as_declared(serve, echoed):
    def header(name, **schema):
        return {"name": name, "in": "header", "required": True, "schema": schema}

    given = [header("Content-Type", enum=["application/vnd.api+json"]), header("Accept", default="text/csv")]
    serve(numbered([("", {"parameters": given}), ("", {"parameters": [header("Content-Type")]}), ("", {})], "post"))

    got = [echoed({}, f"t{number}") for number in range(3)]

    assert [each["type"] for each in got] == ["application/vnd.api+json", "application/json", None]
    assert got[0]["accept"] == "text/csv"


def test_a_definition_from_before_these_marks_still_works(serve, echoed):
    serve(one("get", "/{+id}"))
    row = SourceTool.objects.get()
    del row.detail["parameters"][0]["reserved"]
    row.digest = "earlier"
    row.save()

    assert echoed({"id": "a/b"})["path"] == "a%2Fb"
