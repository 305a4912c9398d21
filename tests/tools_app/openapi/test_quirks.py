"""What generators and people write in real documents, though the specification says otherwise."""

import json

import pytest

from tests.support.api import problem
from tests.tools_app.openapi.conftest import TEXT, body, document, fields, one
from tests.tools_app.openapi.test_documents import SHOP, read

CLOSED = {"additionalProperties": False}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_a_path_may_be_written_as_its_framework_writes_routes(connect, send):
    given = [{"name": "id", "in": "path", "schema": TEXT}, {"name": "page", "in": "query", "schema": TEXT}]
    paths = ["/a/:id", "/a/{id:[0-9]{1,9}}", "/a/{+id}", "/a/{id*}", "/a/{id=things/*}", "/a/{ID}", "/a/{id}{?page}"]
    paths += ["/a/<int:id>", "/a/{id?}", "/a/{id}#{again}"]
    connect(document({it: {"get": {"operationId": f"t{n}", "parameters": given}} for n, it in enumerate(paths)}))

    sent = [send({"id": "7?8", "page": "2"}, f"shop_t{n}").path for n in range(len(paths))]

    assert sent == ["/v1/a/7%3F8?page=2"] * len(paths)


def test_a_colon_that_names_no_parameter_stays_in_the_path(connect, send):
    connect(one(path="/a/{id}:id/:cancel", parameters=[{"name": "id", "in": "path"}]))
    assert send({"id": "7"}).path == "/v1/a/7:id/:cancel"


def test_a_closed_type_can_be_extended(connect, send, api, listed):
    schemas = {
        "Pet": fields("name", name=TEXT, tag=fields(text=TEXT) | CLOSED, home={"allOf": [ref("Home")]}) | CLOSED,
        "Home": fields(town=TEXT) | CLOSED,
        "Dog": {"allOf": [ref("Pet"), fields(barks={"type": "boolean"}) | CLOSED]},
        "Puppy": {"allOf": [ref("Dog")], **fields(weeks={"type": "integer"}), **CLOSED},
    }
    connect(one(requestBody=body(ref("Puppy")), top={"components": {"schemas": schemas}}))
    puppy = {"name": "Rex", "barks": True, "weeks": 9}

    assert json.loads(send({"body": puppy}).body) == puppy
    assert listed()["shop_it"]["input_schema"]["properties"]["body"]["properties"].keys() >= puppy.keys()
    for wrong in {"barks": "loudly"}, {"tag": {"other": 1}}, {"home": {"other": 1}}:
        assert problem(api.execute("shop_it", {"body": puppy | wrong})) == (422, "invalid_inputs")


def test_a_rule_that_no_value_could_meet_is_read_as_it_was_meant(connect, send, api):
    rules = {
        "states": {"type": "array", "items": TEXT, "enum": ["open", "shut"]},
        "level": {"type": "integer", "enum": ["1", "2"]},
        "all": {"type": "boolean", "enum": ["true"]},
        "code": {"type": "string", "pattern": "/^[a-z]+$/i"},
    }
    given = [{"name": name, "in": "query", **rule} for name, rule in rules.items()]
    connect(one("get", parameters=given, top={"version": "2.0"}))

    got = send({"states": ["open", "shut"], "level": 2, "all": True, "code": "aB"})

    assert got.path == "/v1/things?states=open,shut&level=2&all=true&code=aB"
    for wrong in {"states": ["ajar"]}, {"level": 3}:
        assert problem(api.execute("shop_it", wrong)) == (422, "invalid_inputs")


@pytest.mark.parametrize(
    ("declared", "sent_as"),
    [("application/x-amz-json-1.1",) * 2, ("application/x-json",) * 2, ("json", "application/json")],
)
def test_json_under_another_name_is_json(connect, api, service, declared, sent_as):
    service.answer = lambda http: http.reply(200, b'{"id":1}', {"Content-Type": sent_as})
    connect(one(requestBody=body(fields(name=TEXT), declared)))

    assert api.call("shop_it", {"body": {"name": "a"}})["result"] == '{"id":1}'
    assert (service.received[0].headers["Content-Type"], service.received[0].body) == (sent_as, b'{"name":"a"}')


def test_a_model_is_told_the_type_of_a_body_that_it_writes_as_text():
    shown = read(one(requestBody=body(fields(name=TEXT), "application/xml"))).tools["it"]["shown"]
    assert "application/xml" in shown["properties"]["body"]["description"]


def test_one_json_reply_is_asked_for_rather_than_a_stream():
    offered = {"application/x-ndjson": {}, "application/json;stream=watch": {}, "application/json": {}}
    detail = read(one(responses={"200": {"content": offered}})).tools["it"]["detail"]
    assert detail["accept"] == "application/json, */*;q=0.5"


@pytest.mark.parametrize(
    "top",
    [
        {"version": "2.0", "host": "https://shop.example.com/", "basePath": "v1"},
        {"servers": [{"url": "shop.example.com/v1"}]},
        {"servers": [{"url": "//shop.example.com/v1"}]},
    ],
)
def test_an_address_with_its_scheme_missing_or_misplaced(top):
    assert read(one(top=top)).suggested["url"] == "https://shop.example.com/v1"


def test_a_scripts_name_is_no_host():
    assert read(one(top={"servers": [{"url": "index.php/v1"}]})).suggested["url"] == ""


def test_an_operation_that_lists_the_main_server_among_others_uses_it():
    main, other = {"url": "https://shop.example.com"}, {"url": "https://sandbox.example.com"}
    assert read(one(servers=[other, main], top={"servers": [main]})).tools["it"]["detail"]["server"] == ""


@pytest.mark.parametrize(
    ("written", "title"),
    [(r'"Get \ud83d\udce6"', "Get 📦"), ("Get itâ\x80\x99s", "Get itâ\ufffd\ufffds"), ("Get\u2028it", "Get it")],
)
def test_yaml_with_characters_that_libyaml_refuses(written, title):
    assert read(SHOP.replace(b"Get an order", written.encode())).tools["getOrder"]["title"] == title


def test_a_limit_in_quotes_is_a_number():
    quoted = {"type": "integer", "maximum": "30", "minimum": "0", "exclusiveMinimum": "true", "default": "5"}
    given = [{"name": "n", "in": "query", "schema": quoted}, {"name": "q", "in": "query", **TEXT, "maxLength": "9"}]

    shown = read(one("get", parameters=given)).tools["it"]["shown"]["properties"]

    assert shown["n"] == {"type": "integer", "maximum": 30, "exclusiveMinimum": 0, "default": 5}
    assert shown["q"]["maxLength"] == 9


def test_an_operation_that_is_named_in_another_script_gets_its_id_from_its_route(connect, listed):
    names = {"/orders/{id}": "查询订单", "/carts": "购物车V2", "/items": "créerArticle"}
    connect(document({path: {"get": {"operationId": name}} for path, name in names.items()}))
    assert set(listed()) == {"shop_get_orders_by_id", "shop_get_carts", "shop_creerArticle"}
