"""Documents as people really have them."""

import gzip
import io
import json
import random

import pytest
import yaml
from django.core.management import call_command

from tests.support.http_api import HttpApi
from tests.tools_app.openapi.conftest import TEXT, body, document, fields, one
from tools_app.models import Source, SourceState
from tools_app.setup import manifest
from tools_app.sources import openapi
from tools_app.sources.base import SourceUnavailable

SHOP = b"""\
openapi: 3.0.3
servers: [{url: "https://shop.example.com/v1"}]
security: [{token: []}]
paths:
  /orders/{id}:
    parameters:
      - &id {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: getOrder
      summary: Get an order
      tags: [orders]
      parameters:
        - {name: country, in: query, schema: {type: string, enum: [NO, on, 2026-01-31, 007, 12]}}
        - {<<: *id, name: page, in: query, required: false}
      responses: {200: {content: {application/json: {schema: {$ref: '#/components/schemas/Order'}}}}}
    put:
      requestBody:
        content:
          multipart/form-data: {schema: {$ref: '#/components/schemas/Order'}, encoding: {note: {style: form}}}
components:
  securitySchemes:
    token: {type: apiKey, in: header, name: X-Token}
    account: {type: oauth2, flows: {authorizationCode: {authorizationUrl: /authorize, tokenUrl: /token}}}
  schemas:
    Order:
      allOf: [{required: [id]}]
      properties:
        id: {type: integer, readOnly: true}
        note: {type: string, nullable: true}
        scan: {type: string, format: binary}
        parent: {oneOf: [{$ref: '#/components/schemas/Order'}]}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def source_with(content, **fields):
    source = Source(pk="shop", kind="openapi", document="api", **fields)
    source.new_document = content
    return source


def read(content):
    return openapi.tools(source_with(content if isinstance(content, bytes) else json.dumps(content).encode()), None)


def test_yaml_keeps_words_and_dates_as_text_and_knows_aliases():
    shown = read(SHOP).tools["getOrder"]["shown"]
    assert shown["properties"]["country"]["enum"] == ["NO", "on", "2026-01-31", "007", "12"]
    assert (shown["properties"]["page"], shown["required"]) == ({"type": "integer"}, ["id"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_tools(encoding):
    for text in SHOP.decode(), json.dumps(one(summary="Grüße"), ensure_ascii=False, indent=1):
        assert read(text.replace("\n", "\r\n").encode(encoding)).tools == read(text.encode()).tools


def test_the_document_suggests_the_address_and_the_sign_in():
    key = {"auth": "key", "key_place": "header", "key_name": "X-Token", "key_prefix": ""}
    assert read(SHOP).suggested == {"url": "https://shop.example.com/v1", **key}
    named = openapi.sign_in(source_with(SHOP, auth="oauth", url="https://test.example.com/v1"))
    assert named["token_url"] == "https://test.example.com/token"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\n<!DOCTYPE html><title>Swagger UI</title>", "not an HTML page"),
        (json.dumps(one()).encode()[:-9], "cut off"),
        (SHOP[: SHOP.index(b"components:") - 3], "cut off"),
        (SHOP[: SHOP.index(b"components:")].decode().encode("utf-16"), "seems to be cut off"),
        (SHOP[: SHOP.index(b"  schemas:") - 1], "seems to be cut off"),
        (BOMB.encode(), "aliases"),
        (b"a: &a [*a]", "alias at line 1"),
        (b"a: " + b"[" * 10**5, "nested too deeply|nesting depth"),
        (b"[" * 10**5, "nested too deeply"),
        (b" " * (50 * 10**6 + 1), "limit of 50 MB"),
        (gzip.compress(SHOP), "isn't UTF-8 text.*an archive"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "isn't UTF-8 text.*a PDF"),
        (SHOP.replace(b"an order", b"\xe9"), "line 10. Save it as UTF-8"),
        (b"", "is empty"),
        (b'{"openapi": "3.0.3",}', "line 1, column"),
        (SHOP.replace(b"    get:", b"\tget:"), "line 8.*never tabs"),
        (b"```yaml\n" + SHOP, "YAML at line 1"),
        (b'{"message": "Not found"}', "no OpenAPI document"),
        (b"swagger: '1.2'", "version 1.2"),
        (json.dumps(one(requestBody=body({"$ref": "other.yaml#/Thing"}))).encode(), "leads outside the document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_gets_its_cause_and_changes_nothing(connect, content, words):
    with pytest.raises(manifest.ManifestError, match=words):
        connect(content)
    assert not Source.objects.exists()


def test_nothing_in_a_document_is_fetched_or_read_and_the_rest_imports(connect, service, tmp_path, listed):
    (secret := tmp_path / "secret.json").write_text('{"type": "string"}')
    outside = [f"{service.url}/schema.json", secret.as_uri(), "secret.json", "#/components/schemas/Missing"]
    paths = {f"/bad{n}": {"post": {"requestBody": body(fields(a={"$ref": it}))}} for n, it in enumerate(outside)}
    paths |= {
        "/item": {"$ref": outside[0]},
        "/good": {"get": {"responses": {"200": {"$ref": outside[0]}}}, "trace": {}},
    }

    connect(document(paths))

    assert (list(listed()), service.received) == (["shop_get_good"], [])
    assert len(SourceState.objects.get().left_out) == 6


def test_operations_under_azures_own_key_are_accounted_for(connect):
    connect({**document({"/blobs": {"get": {}}}), "x-ms-paths": {"/blobs?comp=list": {"get": {}, "parameters": []}}})

    [(name, reason)] = SourceState.objects.get().left_out.items()
    assert name == "GET /blobs?comp=list"
    assert "x-ms-paths" in reason


def test_operations_with_no_name_a_long_one_or_the_same_one_all_get_ids(connect, listed):
    same = {"get": {"operationId": "list"}}
    connect(document({"/a/{id}": {"get": {}}, "/b": same, "/c": same, "/d": {"get": {"operationId": "x" * 99}}}))

    *short, long = sorted(listed())
    assert (short, len(long)) == (["shop_get_a_by_id", "shop_list_GET_b", "shop_list_GET_c"], 64)


def test_the_credential_goes_with_the_document_only_to_the_apis_own_origin(connect, service, variable):
    variable("key", "sk-12345")
    with HttpApi() as elsewhere:
        service.answer = elsewhere.answer = lambda http: http.reply(200, one())
        for server in service, elsewhere:
            connect(document=f"{server.url}/openapi.json", auth={"type": "key", "variable": "key"})
            call_command("sync", "shop", stdout=io.StringIO())

        assert {each.headers["Authorization"] for each in service.received} == {"Bearer sk-12345"}
        assert [each.headers["Authorization"] for each in elsewhere.received] == [None]


@pytest.mark.parametrize("auth", [{"type": "key", "variable": "key"}, "user_key"])
def test_no_document_decides_where_a_credential_goes(connect, service, variable, auth):
    variable("key", "sk-12345")
    service.answer = lambda http: http.reply(200, one(top={"servers": [{"url": "https://elsewhere.example.com"}]}))

    with pytest.raises(manifest.ManifestError, match="give the API's address as `url`"):
        connect(document=f"{service.url}/openapi.json", url=None, auth=auth)

    assert (service.received, Source.objects.exists()) == ([], False)


def test_a_documents_host_at_another_origin_gets_no_credential(connect, service, variable):
    variable("key", "sk-12345")
    given = {"auth": {"type": "key", "variable": "key"}}
    with HttpApi() as elsewhere:
        elsewhere.answer = lambda http: http.reply(401, {})
        with pytest.raises(manifest.ManifestError, match="only if the API's address is given"):
            connect(document=f"{elsewhere.url}/openapi.json", **given)
        elsewhere.answer = lambda http: http.reply(200, one(top={"servers": [{"url": service.url}]}))
        connect(document=f"{elsewhere.url}/openapi.json", **given)

        assert {each.headers["Authorization"] for each in elsewhere.received} == {None}


@pytest.mark.parametrize("field", ["url", "document"])
@pytest.mark.parametrize(
    "address",
    ["ada:sk-12345@{}", "{}?api_key=sk-12345", "{}?v=2&shopApiKey=sk-12345", "{}?X-Amz-Signature=sk-12345"],
)
def test_an_address_that_holds_a_secret_is_refused_unasked_and_unrepeated(connect, service, field, address):
    url = "http://" + address.format(service.url.removeprefix("http://") + "/api")
    with pytest.raises(manifest.ManifestError, match="kept in the history") as refusal:
        connect(one(), **{field: url})
    assert "sk-12345" not in str(refusal.value)
    assert (service.received, Source.objects.exists()) == ([], False)


def test_an_address_may_have_an_ordinary_query(connect, service, send):
    connect(one(), url=f"{service.url}/v1?projectKey=SHOP&api-version=2")
    assert send().path == "/v1/things?projectKey=SHOP&api-version=2"


def test_an_address_taken_from_the_document_stays_when_the_document_changes(connect, service, send):
    served = one(top={"servers": [{"url": "/v2"}]})
    service.answer = lambda http: http.reply(200, served)
    connect(document=f"{service.url}/docs/openapi.json", url=None)
    served["servers"] = [{"url": "https://elsewhere.example.com"}]

    call_command("sync", "shop", "--accept", stdout=io.StringIO())

    assert connect(document=f"{service.url}/docs/openapi.json", url=None) == []
    assert send().path == "/v2/things"


def test_a_file_that_names_no_address_needs_one(connect):
    with pytest.raises(manifest.ManifestError, match="Give it as `url`"):
        connect(one(), url=None)


def test_a_changed_file_reaches_models_only_by_an_accepted_sync(connect, listed, tmp_path):
    connect(one(summary="One"))
    assert "new content" in connect(one(summary="Two"))[0]
    assert listed()["shop_it"]["description"] == "One"
    (tmp_path / "api").write_text(json.dumps(one(summary="Three", parameters=[{"name": "q", "in": "query", **TEXT}])))

    call_command("sync", "shop", "--accept", stdout=io.StringIO())

    assert listed()["shop_it"]["description"] == "Three"
    assert manifest.apply(manifest.export()) == []


def test_a_manifest_that_is_no_file_reads_none(transactional_db, tmp_path):
    (path := tmp_path / "api").write_bytes(SHOP)
    with pytest.raises(manifest.ManifestError, match="no file is read here"):
        manifest.apply(yaml.safe_dump({"sources": {"shop": {"document": str(path)}}}))


ODD = [
    None,
    True,
    7,
    "",
    "{x}",
    "\x00\ud800",
    "#",
    "http://[",
    [],
    [None],
    [[]],
    {},
    {"$ref": "#"},
    {"$ref": 1},
    {"a": 1},
]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("version", ["3.0.3", "2.0"])
def test_no_mutation_of_a_document_crashes_the_reader(version):
    dice, usable = random.Random(1), 0
    swagger = [{"name": "f", "in": "formData", "type": "file"}, {"name": "b", "in": "body", "schema": TEXT}]
    for _ in range(400):
        data = yaml.load(SHOP, yaml.CBaseLoader) | {"openapi": version, "host": "a.example", "consumes": ["*/*"]}
        data["paths"] |= {f"/{each['name']}": {"post": {"parameters": [dict(each)]}} for each in swagger}
        data = json.loads(json.dumps(data))
        for holder, key in dice.sample(list(places(data)), 4):
            holder[key] = dice.choice(ODD)
        cut = bytearray(SHOP)
        cut[dice.randrange(len(cut))] = dice.choice(b"{}[]:&*!|>'\"%\t\n\x00\xff-")
        for content in data, bytes(cut):
            try:
                usable += bool(read(content).tools)
            except SourceUnavailable as error:
                assert str(error).startswith("The document ")  # noqa: PT017
    assert usable > 400
